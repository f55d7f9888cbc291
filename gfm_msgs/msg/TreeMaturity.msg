# One tree, as of its latest visit.

uint8 UNKNOWN=0      # too little evidence, or too old: see `reason`
uint8 EARLY=1
uint8 APPROACHING=2
uint8 OPEN=3
uint8 CLOSING=4
uint8 CLOSED=5

std_msgs/Header header  # the capture time of the tree's latest frame; zero if it has none
string tree_id
float64 latitude        # WGS-84 degrees from the tree list; NaN if unknown
float64 longitude

uint8 state
string reason
bool settled            # false while the camera is still on this tree
bool simulated

uint32 frames
string[] stages         # in ripening order; the arrays below run parallel to it
uint32[] counts
float64[] shares        # all zero where nothing was found, with intervals from 0 to 1
float64[] shares_low    # a 95% interval
float64[] shares_high

TimeRange opens
TimeRange closes
