from gfm_ros.cli import main

main()
