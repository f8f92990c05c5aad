"""The instants at which a cron line fires in a zone.

croniter finds the wall times, knowing nothing of zones. With a fixed hour each wall time is one instant (see
dates.instant). With `*` as the hour the line follows real time: twice in a fold, and not at all in a gap. Around a
change of clocks the instants are not in the order of their wall times, so a search there looks a little further.
"""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta, tzinfo

from croniter import CroniterBadDateError, CroniterError, croniter

from kubedag.engine.dates import readings
from kubedag.model.problems import clip, suggest

PRESETS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@quarterly": "0 0 1 */3 *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_FIELDS = {"minute": "0-59", "hour": "0-23", "day of month": "1-31", "month": "1-12", "day of week": "0-7 or MON-SUN"}
_MINUTE = timedelta(minutes=1)
_LONGEST_SHIFT = timedelta(hours=25)


class Cron:
    """Raises ValueError for a line that is wrong or never fires."""

    def __init__(self, text: str, zone: tzinfo) -> None:
        self._zone = zone
        self._cron = _read(PRESETS.get(text.lower(), text))
        self._every_hour = self._cron.expanded[1] == ["*"]
        if self.after(datetime(2000, 1, 1, tzinfo=UTC)) is None:
            raise ValueError(f'"{text}" names a day that never comes. Change its day or month; L is the last day.')

    def after(self, moment: datetime) -> datetime | None:
        best = None
        for wall in self._walls(moment + min(self._offsets(moment)), forwards=True):
            found = [each for each in self._instants(wall) if each > moment]
            best = min([*found, best] if best else found, default=None)
            if best and wall.replace(tzinfo=UTC) >= best + max(self._offsets(best)):
                break
        return best

    def before(self, moment: datetime) -> datetime | None:
        best = None
        for wall in self._walls(moment + max(self._offsets(moment)), forwards=False):
            found = [each for each in self._instants(wall) if each < moment]
            best = max([*found, best] if best else found, default=None)
            if best and wall.replace(tzinfo=UTC) <= best + min(self._offsets(best)):
                break
        return best

    def _walls(self, start: datetime, *, forwards: bool) -> Iterator[datetime]:
        wall = start.replace(tzinfo=None, second=0, microsecond=0)
        if not forwards and (start.second or start.microsecond):
            wall += _MINUTE
        step = self._cron.get_next if forwards else self._cron.get_prev
        while True:
            try:
                wall = step(datetime, start_time=wall)
            except CroniterBadDateError:
                return
            yield wall

    def _instants(self, wall: datetime) -> tuple[datetime, ...]:
        first, second = readings(wall, self._zone)
        if not self._every_hour:
            return (max(first, second),)
        return (first, second) if first <= second else ()

    def _offsets(self, moment: datetime) -> list[timedelta]:
        """The zone's offsets that can bear on a moment: two different ones only close to a change of clocks."""

        def around(reach: timedelta) -> list[timedelta]:
            return [(moment + each).astimezone(self._zone).utcoffset() or timedelta() for each in (-reach, reach)]

        earlier, later = around(_LONGEST_SHIFT)
        return [earlier] if earlier == later else around(abs(later - earlier))


def _read(text: str) -> croniter:
    fields, shown = text.split(), f'"{clip(text, 80)}"'
    if text.lower() in ("none", "null", "never", "manual"):
        raise ValueError(f"{shown} is not a schedule. For a Dag that is only triggered, leave schedule out.")
    if text.startswith("@") or len(fields) == 1:
        hint = suggest(f"@{text[:64].lstrip('@')}", [*PRESETS, "@once"])
        fix = " Write five cron fields, a preset such as @daily, or a duration such as 15m; or leave schedule out."
        raise ValueError(f"{shown} is not a schedule.{hint or fix}")
    if re.match(r"(CRON_)?TZ=", text):
        raise ValueError(f"{shown} names a zone. Move it to `timezone`.")
    if len(fields) != len(_FIELDS):
        fix = "For seconds, use a duration such as 30s." if len(fields) > 5 else "Or write a duration such as 15m."
        raise ValueError(f"{shown} has {len(fields)} fields. Write five: {', '.join(_FIELDS)}. {fix}")
    if re.search(r"(?i)(^|[\s,])[RH]\b", text):
        raise ValueError(f"{shown} asks for a random or hashed time (R, H). Choose a number.")
    try:
        return croniter(text)
    except (CroniterError, ValueError) as error:
        for at, (name, allowed) in enumerate(_FIELDS.items()):
            if not croniter.is_valid(" ".join(fields[at] if each == at else "*" for each in range(5))):
                raise ValueError(f'in {shown}, "{clip(fields[at], 80)}" is no {name}. Use {allowed}.') from error
        raise ValueError(f"{shown} is not a cron line: {clip(str(error), 200)}. Correct it.") from error
