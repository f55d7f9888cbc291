# A step in a tree's or a block's window. Each kind is sent at most once a season, or flush, for each.

uint8 APPROACHING=2
uint8 OPEN=3
uint8 CLOSING=4
uint8 CLOSED=5
uint8 RAIN=6            # rain will fall on the window; only where the store has weather

std_msgs/Header header  # the capture time of the evidence
string tree_id          # empty in an alert about a block
string block            # empty in an alert about one tree
uint8 kind
bool simulated
TimeRange opens
TimeRange closes
string text
