from contextlib import closing
from datetime import datetime, timedelta, timezone

import pytest

from gfm_ros import Season
from gfm_ros.core.errors import ConfigError, ServiceError
from gfm_ros.core.site import OpenMeteo
from gfm_ros.core.weather import Hour
from gfm_ros.store.store import Store
from gfm_ros.weather import open_meteo
from gfm_ros.weather.record import WeatherRecord
from gfm_ros.weather.stations import read_station
from support import ZONE, day, serving, shared

REPLY = {
    "utc_offset_seconds": 28800,
    "hourly_units": {"temperature_2m": "°F", "precipitation": "inch", "wind_speed_10m": "km/h"},
    "hourly": {"time": ["2027-04-01T09:00"], "temperature_2m": [68], "precipitation": [None], "wind_speed_10m": [36]},
}


def fine(number, **changes):
    return [Hour(day(number + n / 24), 22.0, 0.0, 2.0)._replace(**changes) for n in range(-3, 9)]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("time,temperature,rain,wind\n2027-04-01T09:00,20,2.54,10\n", "utf-8"),
        ("日期,时间,气温（℃）,降水量(mm),风速(m/s)\n2027/4/1,8:30,19,1.27,10\n2027/4/1,9:00,21,1.27,-9999\n", "gbk"),
        ("Timestamp;Temp (°F);Precip [in];wind_kmh\n2027-04-01 01:00Z;68;0,1;36\n", "utf-8-sig"),
    ],
)
def test_a_stations_table_in_any_units(tmp_path, text, encoding):
    (tmp_path / "w.csv").write_bytes(text.encode(encoding))
    (hour,) = read_station(tmp_path / "w.csv", ZONE).hours
    assert (hour.time, hour[1:4]) == (day(0), pytest.approx((20, 2.54, 10)))


def test_a_table_of_days_is_spread_over_each_days_hours(tmp_path):
    (tmp_path / "w.csv").write_text("date,tmin,tmax,rain\n2027-04-01,10,20,6\n")
    hours = read_station(tmp_path / "w.csv", ZONE).hours
    temperatures = [hour.temperature for hour in hours]
    assert (min(temperatures), sum(temperatures) / 24, temperatures[14]) == pytest.approx((10, 15, 20))
    assert {(hour.rain, hour.rain_is_daily) for hour in hours} == {(0.25, True)}


@pytest.mark.parametrize(("offset", "local_hour"), [("", 9), ("Z", 17)])
def test_a_stations_times_follow_a_change_of_zone_unless_they_stated_their_own(tmp_path, offset, local_hour):
    rows = [f"2027-04-01T{hour:02}:00{offset},{hour}" for hour in range(1, 24)]
    (tmp_path / "w.csv").write_text("\n".join(["time,temperature", *rows]))
    with Season(tmp_path / "s.db", crop="torreya", timezone="UTC") as season:
        season.add_weather(tmp_path / "w.csv")
    with closing(Store(tmp_path / "s.db", timezone="Asia/Shanghai")) as store:
        hours = store.weather.hours()
    assert hours.temperature.tolist() == list(range(1, 24))
    assert datetime.fromtimestamp(hours.ends[8], ZONE).hour == local_hour


@pytest.mark.parametrize(
    ("text", "cause"), [("temp\n2027-04-01 09:00,68", "Name the unit"), ("wind\n2027-04-01,1", "no temp")]
)
def test_a_doubtful_table_is_refused(tmp_path, text, cause):
    (tmp_path / "w.csv").write_text(f"time,{text}")
    with pytest.raises(ConfigError, match=cause):
        read_station(tmp_path / "w.csv", ZONE)


def test_open_meteo_is_asked_for_a_rough_place_and_read_in_its_units():
    asked = []
    with serving(lambda path, _: asked.append(path) or (200, REPLY)) as address:
        assert open_meteo.fetch(OpenMeteo(lat=30.2512, lon=119.7, url=f"http://{address}/")) == [
            Hour(day(0), pytest.approx(20), None, pytest.approx(10))
        ]
    assert "latitude=30.25&" in asked[0]


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ((400, {"error": True, "reason": "bad key SECRET"}), "refused: bad key"),
        ((503, ""), "503"),
        ((200, []), "not an"),
    ],
)
def test_a_refusal_is_explained_without_the_key(answer, cause):
    with serving(lambda *_: answer) as address, pytest.raises(ServiceError, match=cause) as caught:
        open_meteo.fetch(OpenMeteo(lat=30, lon=119, api_key="SECRET", url=f"http://{address}/"))
    assert "SECRET" not in str(caught.value)


def test_real_replies():
    replies = {path.stem: path.read_bytes() for path in shared("samples/open_meteo").iterdir()}
    start = datetime(2026, 7, 16, tzinfo=timezone(timedelta(hours=9.5)))
    assert open_meteo.parse(replies["forecast_adelaide"])[0][:2] == (start, 6.5)
    assert all(-20 < each.temperature < 25 for each in open_meteo.parse(replies["forecast_toronto"]))
    with pytest.raises(ServiceError, match="Cannot initialize"):
        open_meteo.parse(replies["error"])


def test_spraying_hours_are_warm_dry_calm_and_on_receptive_days(store):
    for hours in (fine(0), fine(1, temperature=15.0), fine(2, wind=9.0), fine(3), [Hour(day(3 + 5 / 24), rain=2.0)]):
        store.weather.add_hours(hours, measured=False)
    spells = [(day(0), day(4 / 24)), (day(3), day(3 + 2 / 24))]
    assert WeatherRecord(store).spraying_periods(day(-1)) == spells
    store.weather.set_receptive(day(2).date(), day(8).date())
    assert WeatherRecord(store).spraying_periods(day(-1)) == spells[1:]


def test_a_station_wins_over_a_later_forecast(store):
    store.weather.add_hours(fine(0, temperature=10.0), measured=True)
    store.weather.add_hours(fine(0), measured=False)
    assert WeatherRecord(store).spraying_periods(day(-1)) == []


@pytest.mark.parametrize("time", ["2027-04-08 09:00+99:00", f"2027-04-08 09:{'9' * 50}"])
def test_an_impossible_time_is_named(tmp_path, time):
    (tmp_path / "w.csv").write_text(f"time,temperature\n{time},20\n")
    with pytest.raises(ConfigError, match=r"w\.csv:2: .* is not a full date"):
        read_station(tmp_path / "w.csv", ZONE)
