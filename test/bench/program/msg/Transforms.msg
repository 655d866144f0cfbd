# The layout of tf2_msgs/TFMessage, which a base ROS 2 install may lack.
geometry_msgs/TransformStamped[] transforms
