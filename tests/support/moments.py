"""Moments on the clock that stamps files, which lags behind `time.time()`."""


def moment(box):
    """Later than every file's time so far, and earlier than any from now on."""
    probe, times = box.base / "probe", []
    while len(times) < 3:
        probe.write_text("now")
        if (now := probe.stat().st_ctime) not in times:
            times.append(now)
    return times[1]
