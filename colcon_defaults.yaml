# colcon does not look inside one package for another, so both are named.
build:
  base-paths: [., gfm_msgs]
test:
  base-paths: [., gfm_msgs]
list:
  base-paths: [., gfm_msgs]
