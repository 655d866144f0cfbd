# The layout of visualization_msgs/MarkerArray, which a base ROS 2 install may lack.
Marker[] markers
