from yuloh.core.cache import Cache


def test_it_stays_within_its_bytes_and_keeps_what_is_used():
    cache = Cache(1000, len)
    cache.put("used", b"x" * 100)
    for key in range(100):
        cache.put(key, b"y" * 100)
        assert cache.get("used") is not None and cache.nbytes <= 1000
    assert cache.get(0) is None and cache.get(99) is not None


def test_growth_is_counted():
    cache = Cache(1000, len)
    for key in range(50):
        cache.kept(key, list).extend([0] * 200)
        cache.charge(200)
    assert cache.nbytes <= 1200
