tree: 树号
simulated_tree: 模拟树
comma: "、"
alert: "{subject} {name}：{headline}。"
alert.approaching: 窗口期临近，请准备{action}
alert.open: 窗口期已到，请立即{action}
alert.closing: 窗口期即将结束，请抓紧{action}
alert.closed: 窗口期已结束
alert.missed: 窗口期在两次观测之间开始并结束，已经错过
alert.withdrawn: 撤回上一条提醒
alert.now.unknown: ，近期观测不足，请复查
alert.now.early: ，目前尚早
alert.now.approaching: ，窗口期尚未开始
alert.rain: 预计有雨，请在雨前{action}
alert.rain.from: 预计 {time} 起有雨（{mm} 毫米），请在此之前{action}
alert.rain.after_opening: 窗口期预计在 {time} 的降雨（{mm} 毫米）之前开始，请在雨前{action}
alert.rain_withdrawn: 窗口期内预计不再有雨
alert.revisit: 观测结果存疑，请复查。
alert.block.withdrawn: 已调查的 {known} 株中，目前只有 {reached} 株确知可以采收。
urgent.update: "{crop}：最新情况（{time}）"
urgent.group: "{headline}（共 {count} 项）"
urgent.block: 地块 {block}
urgent.in_block: "{block} {count} 株"
urgent.see_report: 名单见报告
advice.before_rain: 雨前采收
alert.seen: "{time} 观测：{shares}。"
alert.share: "{stage} {share}"
alert.opens: 预计 {likely} 前后开始（{earliest} 至 {latest}）。
alert.opened: 据推算已于 {likely} 前后开始。
alert.closes: 预计 {likely} 前后结束（{earliest} 至 {latest}）。
alert.block: 已调查的 {known} 株中有 {reached} 株到了这一步。
block: 地块
urgent: "{crop}：请立即处理（{time}）"
digest: "{crop}：{day}"
more: 另有 {count} 项
line: "{heading}：{items}"
advice.collect: 立即采收
advice.soon: 近几日
advice.revisit: 需复查
advice.unseen: 未观测
advice.wait: 尚早
advice.done: 已结束
state.unknown: 未知
state.early: 尚早
state.approaching: 临近
state.open: 窗口期
state.closing: 即将结束
state.closed: 已结束
reason.unseen: 未观测
reason.unusable: 没有可用的照片
reason.few: 只找到 {found} 个，至少需要 {needed} 个
reason.stale: 超过 {days} 天未观测
revisit.riper: "{day} 的观测比其余各次明显偏熟"
revisit.less_ripe: "{day} 的观测比其余各次明显偏生"
revisit.probably_open: 很可能已进入窗口期，但尚无观测证实
revisit.probably_closed: 窗口期很可能已经结束，但尚无观测证实
revisit.disagree: "{first} 与 {second} 的观测互相矛盾"
rain: 预计降雨
spray: 适宜喷粉的时段
spray.if: 适宜喷粉的时段（须雌花处于可授期）
report.title: "{crop}：哪些树可以采收"
report.at: 截至 {time}
report.simulated: 模拟数据，并非真实的树。
report.today: 今日清单
report.nothing: 无
report.map: 果园地图
report.north: 北
report.unplaced: 有 {count} 株树没有坐标，未在地图上显示。
report.trees: 各株详情
report.search: 查找树号
report.show_more: 显示更多
report.state: 状态
report.advice: 建议
report.seen: 最近观测
report.opens: 开始
report.closes: 结束
report.earliest: 最早
report.latest: 最晚
report.reached: 达到或超过目标阶段
report.passed: 超过目标阶段
report.range: 80% 区间
report.lat: 纬度
report.lon: 经度
report.reason: 原因
report.share: 占比
report.chance: 处于窗口期的概率
report.collected: 已采收
report.missed: 已在两次观测之间错过
report.before_rain: 赶在雨前
report.misfit: 与其余不符的观测
report.dated_ahead: 以下各株有日期远在将来的观测，未计入，请检查相机时钟：{trees}。
report.corrected: 人工更正
report.photo: 照片
report.unassigned: 有 {frames} 帧、{objects} 个目标无法确定属于哪株树，未计入。
report.calibrated: 数量已按田间实数校准。
report.assumed: 判断状态所用的阈值，除作物配置中注明出处的以外，均为假设。
report.how_to_correct: 排除某张照片：gfm correct --store STORE --photo ID --exclude。要改记到另一株树，请改用 --tree。
report.needs_script: 其余各株的曲线需要 JavaScript，请用浏览器打开本文件。
report.now: 当前
report.in_rows: 各树均无坐标，按树号排列。
term.torreya: 香榧
term.pitaya: 火龙果
term.strawberry: 草莓
term.bud: 花蕾
term.immature: 未成熟
term.semi-mature: 半成熟
term.mature: 成熟
term.overripe: 过熟
term.unripe: 未熟
term.ripe: 成熟
term.harvest: 采收
term.collect pollen: 采集花粉
