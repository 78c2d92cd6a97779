"""Runs what people wrote for Dopamine, 1.0 to 4.1. Nothing outside this folder knows its names.

`signatures` and `names` say what Dopamine has. `translate` sorts a config's statements onto a
`Sheet`, from which `agents`, `parts` and `runs` write the native ones.
"""
