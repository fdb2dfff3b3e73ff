from pufast._utils import memory as _memory


def test_a_containers_limit_bounds_the_spare_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(_memory, "_CGROUP", tmp_path)
    (tmp_path / "memory.current").write_text("3000\n")
    (tmp_path / "memory.max").write_text("max\n")
    assert _memory.spare_bytes() > 10**6
    (tmp_path / "memory.max").write_text("5000\n")
    assert _memory.spare_bytes() == 2000
