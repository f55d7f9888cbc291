# A step in a tree's window. Each kind is sent at most once a season for each tree.

uint8 APPROACHING=2
uint8 OPEN=3
uint8 CLOSING=4
uint8 CLOSED=5

std_msgs/Header header  # the capture time of the evidence
string tree_id
string block            # empty in an alert about one tree
uint8 kind
bool simulated
TimeRange opens
TimeRange closes
string text
