tree: Tree
simulated_tree: Simulated tree
comma: ", "
alert: "{subject} {name}: {headline}."
alert.approaching: the window is approaching, get ready to {action}
alert.open: the window is open, {action} now
alert.closing: the window is closing, last chance to {action}
alert.closed: the window has closed
alert.missed: the window was missed, as it opened and closed between visits
alert.withdrawn: the last alert is withdrawn
alert.now.unknown: ", as there is too little recent evidence; look at it again"
alert.now.early: ", as it is too early"
alert.now.approaching: ", as the window is not open yet"
alert.rain: rain is expected, {action} before then
alert.rain.from: rain is expected from {time} ({mm} mm), {action} before then
alert.rain.after_opening: the window should open just before rain from {time} ({mm} mm), {action} before then
alert.rain_withdrawn: rain is no longer expected on the window
alert.revisit: " The evidence is in doubt, so look at it again."
alert.block.withdrawn: " Only {reached} of its {known} surveyed trees are now known to be ready."
urgent.update: "{crop}: update ({time})"
urgent.group: "{headline} ({count} in all)"
urgent.block: block {block}
urgent.in_block: "{count} in {block}"
urgent.see_report: the report names them
advice.before_rain: Collect before the rain
alert.seen: " Seen {time}: {shares}."
alert.share: "{share} {stage}"
alert.opens: " Expected to open about {likely} ({earliest} to {latest})."
alert.opened: " By the forecast it opened about {likely}."
alert.closes: " Expected to close about {likely} ({earliest} to {latest})."
alert.block: " {reached} of its {known} surveyed trees have got this far."
block: Block
urgent: "{crop}: act now ({time})"
digest: "{crop}: {day}"
more: and {count} more
line: "{heading}: {items}"
advice.collect: Collect now
advice.soon: Next days
advice.revisit: Revisit
advice.unseen: Not seen
advice.wait: Too early
advice.done: Over
state.unknown: unknown
state.early: early
state.approaching: approaching
state.open: open
state.closing: closing
state.closed: closed
reason.unseen: not seen
reason.unusable: no usable frames
reason.few: found {found}, needs {needed}
reason.stale: not seen for over {days} days
revisit.riper: the visit of {day} looked riper than its other visits allow
revisit.less_ripe: the visit of {day} looked less ripe than its other visits allow
revisit.probably_open: it is probably open by now, but no visit has shown it
revisit.probably_closed: it has probably closed by now, but no visit has shown it
revisit.disagree: the visits of {first} and {second} cannot both be right
rain: Rain expected
spray: Hours fit for spraying
spray.if: Hours fit for spraying, if the females are receptive
report.title: "{crop}: which trees are ready"
report.at: As of {time}
report.simulated: Simulated data. No real tree is shown here.
report.today: Today's list
report.nothing: None
report.map: Orchard map
report.north: North
report.unplaced: "{count} trees have no position and are not on the map."
report.trees: Trees
report.search: Find a tree
report.show_more: Show more
report.state: State
report.advice: Advice
report.seen: Last seen
report.opens: Opens
report.closes: Closes
report.earliest: earliest
report.latest: latest
report.reached: at the target stage or past it
report.passed: past it
report.range: 80% range
report.lat: Latitude
report.lon: Longitude
report.reason: Reason
report.share: share
report.chance: Chance open
report.collected: Collected
report.missed: missed between visits
report.before_rain: before the rain
report.misfit: visit that does not fit
report.dated_ahead: "Visits dated far ahead are left out, so check the camera's clock. They are of: {trees}."
report.corrected: set by hand
report.photo: Photo
report.unassigned: "{frames} frames and {objects} objects could not be put down to a tree, and count for none."
report.calibrated: Counts are calibrated on counts made in the field.
report.assumed: The thresholds behind these states are assumptions in the crop profile, except where it names a source.
report.how_to_correct: "To leave a photo out: gfm correct --store STORE --photo ID --exclude. To count it for another tree, give --tree instead."
report.needs_script: The other trees' curves need JavaScript. Open this file in a browser.
report.now: now
report.in_rows: No tree has a position, so they stand in rows by name.
