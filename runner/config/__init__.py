"""From gin text to a frozen, validated config."""
