"""The version of gfm_ros. setup.cfg and both package.xml files state it too."""

__version__ = "0.2.0"
