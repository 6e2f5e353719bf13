import time


def timed(call):
    start = time.perf_counter()
    return call(), time.perf_counter() - start


def fastest_peer(best):
    return min((name for name in best if name != "knncore"), key=best.get)


def shown(seconds):
    rounded = float(f"{seconds:.3g}")
    unit, size = ("s", 1) if rounded >= 1 else ("ms", 1e-3) if rounded >= 1e-3 else ("µs", 1e-6)
    return f"{rounded / size:.3g} {unit}"
