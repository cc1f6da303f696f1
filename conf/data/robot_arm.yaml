# MacKay's two-link robot arm: two angles in, the hand's two coordinates out.
example: robot_arm
