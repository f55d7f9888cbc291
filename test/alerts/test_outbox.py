import json
from datetime import timedelta

import pytest
from apprise.plugins import dingtalk, feishu, wecombot

from gfm_ros.alerts.alerts import Announcer
from gfm_ros.alerts.outbox import Outbox
from gfm_ros.core.site import Site
from gfm_ros.counting.recorder import Recorder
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
    announcer = Announcer(counter)
    for status in OrchardForecast(counter).assess_all(day(0)):
        announcer.announce(status, day(0))


@pytest.mark.parametrize("service", SERVICES)
def test_a_refusal_under_http_200_keeps_the_message_until_it_is_taken(counter, monkeypatch, service):
    plugin, refusal, welcome = SERVICES[service]
    replies, bodies = [refusal, welcome, welcome], []
    ripe(counter, 250)
    announce(counter)
    with serving(lambda _, body: bodies.append(body) or (200, replies.pop(0))) as address:
        monkeypatch.setattr(plugin, "notify_url", f"http://{address}/")
        monkeypatch.setattr(plugin, "request_rate_per_sec", 0)
        outbox = Outbox(counter, Site(language="zh", notify=[f"{service}://{TOKEN}"]))
        for minutes, sent, waiting in ((0, 0, 2), (0.1, 0, 2), (5, 2, 0), (60, 0, 0)):
            outbox.compose(now := day(0) + timedelta(minutes=minutes))
            assert (outbox.send(now), outbox.waiting()) == (sent, waiting)
    texts = [json.dumps(json.loads(each), ensure_ascii=False) for each in bodies]
    assert ("请立即处理" in texts[1], "立即采收：榧0、榧1" in texts[2]) == (True, True)
    assert all("另有" in each and len(each.encode()) < 2048 + 200 for each in texts)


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
