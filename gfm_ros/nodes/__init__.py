"""The ROS 2 nodes: thin shells over the rest. The only package that imports rclpy."""
