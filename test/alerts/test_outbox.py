import json
import re
from datetime import timedelta

import pytest
from apprise.plugins import dingtalk, feishu, wecombot
from hypothesis import given
from hypothesis import strategies as st

from gfm_ros import Season
from gfm_ros.alerts.announcer import Announcer
from gfm_ros.alerts.messages import MAX_BODY_BYTES, MAX_PARTS, UrgentItem, urgent_parts
from gfm_ros.alerts.outbox import Outbox
from gfm_ros.core.site import Site
from gfm_ros.counting.recorder import Recorder
from gfm_ros.io.config import load_site
from gfm_ros.io.translations import Translator
from gfm_ros.maturity.orchard import OrchardForecast
from support import day, gfm, seen, serving

TOKEN = "0123456789abcdef"
SERVICES = {
    "dingtalk": (dingtalk.NotifyDingTalk, {"errcode": 310000, "errmsg": "keywords not in content"}, {"errcode": 0}),
    "wecombot": (wecombot.NotifyWeComBot, {"errcode": 45009, "errmsg": "api freq out of limit"}, {"errcode": 0}),
    "feishu": (feishu.NotifyFeishu, {"code": 9499, "msg": "Bad Request"}, {"code": 0}),
}


def ripe(counter, trees=1, **capture):
    for number in range(trees):
        Recorder(counter).record(seen((5, 25, 0), f"榧{number}", **capture))


def announce(counter):
    Announcer(counter.store).announce(OrchardForecast(counter, day(0)).assess_all(day(0)))


@pytest.mark.parametrize("service", SERVICES)
def test_a_refusal_under_http_200_keeps_the_message_until_it_is_taken(counter, monkeypatch, service):
    plugin, refusal, welcome = SERVICES[service]
    replies, bodies = [refusal, *[welcome] * 3], []
    ripe(counter, 300)
    announce(counter)
    with serving(lambda _, body: bodies.append(body) or (200, replies.pop(0))) as address:
        monkeypatch.setattr(plugin, "notify_url", f"http://{address}/")
        monkeypatch.setattr(plugin, "request_rate_per_sec", 0)
        outbox = Outbox(counter, Site(language="zh", notify=[f"{service}://{TOKEN}"]))
        for minutes, sent, waiting in ((0, 0, 3), (0.1, 0, 3), (5, 3, 0), (60, 0, 0)):
            outbox.compose(now := day(0) + timedelta(minutes=minutes))
            assert (outbox.send(now), outbox.waiting()) == (sent, waiting)
    texts = [json.dumps(json.loads(each), ensure_ascii=False) for each in bodies]
    assert ("请立即处理" in texts[1], "立即采收：榧0、榧1" in texts[3]) == (True, True)
    assert re.findall(r"榧(\d+)", texts[1] + texts[2]) == [str(number) for number in range(300)]
    assert all(len(each.encode()) < 2048 + 200 for each in texts)


def test_a_simulation_notifies_nobody(counter):
    ripe(counter, simulated=True)
    announce(counter)
    (outbox := Outbox(counter, Site(notify=["json://127.0.0.1:1/"]))).compose(day(0))
    assert outbox.waiting() == 0


def test_notify_survives_being_offline_sends_one_digest_a_day_and_keeps_its_secret(store, counter, tmp_path):
    ripe(counter)
    codes, titles = [503], []

    def answer(_, body):
        titles.extend([] if codes else [json.loads(body)["title"]])
        return codes.pop() if codes else 200, {}

    with serving(answer) as address:
        (tmp_path / "site.yaml").write_text(f"notify: ['json://me:{TOKEN}@{address}/']")
        command = ("notify", "--store", store.path, "--site", tmp_path / "site.yaml", "--at")
        runs = [gfm(*command, "2027-04-01T10:00", code=1), *(gfm(*command, f"2027-04-0{n}T11:00") for n in (1, 1, 2))]
    assert titles == ["torreya: act now (04-01 10:00)", "torreya: 2027-04-01", "torreya: 2027-04-02"]
    (tmp_path / "site.yaml").write_text(f"notify: [nonsense://{TOKEN}]")
    runs.append(gfm(*command, "2027-04-03", code=1))
    assert not any(TOKEN in each.stdout + each.stderr for each in runs)
    assert not any(TOKEN.encode() in each.read_bytes() for each in tmp_path.glob("season.db*"))


@pytest.fixture
def service(tmp_path):
    """A chat service that is down until `up` is set, and a site file that names it."""

    class Service:
        up = False
        site = tmp_path / "site.yaml"

        def __init__(self):
            self.messages = []

        def answer(self, _, body):
            if self.up:
                self.messages.append("{title}\n{message}".format(**json.loads(body)))
            return 200 if self.up else 503, {}

    service = Service()
    with serving(service.answer) as address:
        service.site.write_text(f"notify: ['json://{address}/']")
        yield service


def test_after_an_outage_what_is_true_now_is_sent(store, counter, service):
    for tree in ("stale", "closed", "collected", "open"):
        Recorder(counter).record(seen((30, 70, 0), tree))
    with Season(store.path) as season:
        assert season.notify(service.site, at=day(0)).waiting == 2
        Recorder(counter).record_all([seen((0, 20, 80), "closed", day(6)), seen((5, 90, 5), "open", day(6))])
        season.record_collection("collected", at=day(1))
        service.up = True
        season.notify(service.site, at=day(6))
    urgent, digest = service.messages
    lines = dict(line.split(": ", 1) for line in urgent.splitlines()[1:])
    assert set(lines) == {"Tree stale", "Tree closed", "Tree open"}
    assert lines["Tree stale"].startswith("the last alert is withdrawn")
    assert lines["Tree closed"].startswith("the window has closed")
    assert lines["Tree open"].startswith("the window is open, collect pollen now. Seen 04-07")
    assert digest.startswith("torreya: 2027-04-07\nCollect now: open\n")


def test_a_sender_that_has_heard_no_news_still_checks_old_messages(counter, service):
    ripe(counter)
    announce(counter)
    outbox = Outbox(counter, load_site(service.site))
    outbox.compose(day(0))
    service.up = True
    outbox.compose(day(40))
    assert outbox.send(day(40)) == 1
    assert service.messages[0].startswith("torreya: update (05-11 09:00)\nTree 榧0: the last alert is withdrawn")


@given(st.integers(1, 3000), st.integers(1, 4), st.integers(1, 12), st.sampled_from(["en", "zh"]))
def test_urgent_messages_account_for_every_tree_within_the_limit(count, kinds, name_length, language):
    names = [f"{'榧' * name_length}{number}" for number in range(count)]
    items = [
        UrgentItem(number, f"kind {number % kinds}", name, f"{name}: news.", True) for number, name in enumerate(names)
    ]
    parts = urgent_parts(items, dict.fromkeys(names, "east"), Translator(language))
    assert len(parts) <= MAX_PARTS
    assert max(len(part.body.encode()) for part in parts) <= MAX_BODY_BYTES
    assert sorted(number for part in parts for number in part.alerts) == list(range(count))
    text = "\n".join(part.body for part in parts)
    named = len(re.findall(r"榧\d", text))
    counted = sum(int(first or second) for first, second in re.findall(r"(\d+) in east|east (\d+)", text))
    assert named + counted == count


def test_many_missed_windows_are_still_called_missed(store, counter, service):
    trees = [f"T{number}" for number in range(40)]
    visits = {0: (70, 30, 0), 10: (0, 20, 80)}
    Recorder(counter).record_all(seen(counts, tree, day(number)) for number, counts in visits.items() for tree in trees)
    service.up = True
    with Season(store.path) as season:
        season.notify(service.site, at=day(10))
    assert "The window was missed, as it opened and closed between visits (40 in all): T0, T1" in service.messages[0]
