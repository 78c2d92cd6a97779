<!-- A planar quadruped of 30 kg, with one leg for each pair. It runs along x, and z is up. -->
<mujoco>
  <compiler angle="radian"/>
  <option timestep="0.004" integrator="implicitfast">
    <!-- The slabs move, which the midphase's fixed boxes would miss. -->
    <flag midphase="disable"/>
  </option>
  <default>
    <joint axis="0 -1 0" armature="0.01"/>
    <geom type="capsule" size="0.03" contype="1" conaffinity="0" friction="0.9" solref="0.012 1"/>
    <position forcerange="-300 300"/>
  </default>
  <worldbody>
    <!-- Enough slabs to lay the ground near the body, however many corners it has. -->
    <replicate count="36">
      <geom type="box" size="0.1 1 0.075" pos="0 0 -1" euler="0 0.1 0" contype="0" conaffinity="1"/>
    </replicate>
    <body name="hind trunk">
      <joint name="x" type="slide" axis="1 0 0" armature="0"/>
      <joint name="z" type="slide" axis="0 0 1" armature="0"/>
      <joint name="pitch" armature="0"/>
      <geom fromto="0 0 0 0.4 0 0" size="0.07" mass="10"/>
      <body name="front trunk" pos="0.4 0 0">
        <joint name="spine" range="-0.6 0.6"/>
        <geom fromto="0 0 0 0.4 0 0" size="0.07" mass="10"/>
        <body name="upper leg" pos="0.4 0 0">
          <joint name="shoulder" range="-1.8 1.8"/>
          <geom fromto="0 0 0 0 0 -0.28" mass="2"/>
          <body name="lower leg" pos="0 0 -0.28">
            <joint name="elbow" range="0 2.6"/>
            <geom fromto="0 0 0 0 0 -0.28" mass="2"/>
            <site name="front toe" pos="0 0 -0.28"/>
          </body>
        </body>
      </body>
      <body name="thigh">
        <joint name="hip" range="-1.5 2"/>
        <geom fromto="0 0 0 0 0 -0.25" size="0.04" mass="3"/>
        <body name="shank" pos="0 0 -0.25">
          <joint name="knee" range="-2.6 0"/>
          <geom fromto="0 0 0 0 0 -0.25" mass="2"/>
          <body name="foot" pos="0 0 -0.25">
            <joint name="ankle" range="0 2.2"/>
            <geom fromto="0 0 0 0 0 -0.15" mass="1"/>
            <site name="hind toe" pos="0 0 -0.15"/>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
  <actuator>
    <position joint="spine" kp="200" kv="20"/>
    <position joint="shoulder" kp="160" kv="16"/>
    <position joint="elbow" kp="80" kv="8"/>
    <position joint="hip" kp="130" kv="13"/>
    <position joint="knee" kp="50" kv="5"/>
    <position joint="ankle" kp="50" kv="5"/>
  </actuator>
  <keyframe>
    <key name="landing" qpos="0 0.58 0.15 0 0 0.6 0.6 -1.1 0.8" qvel="2.5 -0.5 0 0 0 0 0 0 0"/>
  </keyframe>
</mujoco>
