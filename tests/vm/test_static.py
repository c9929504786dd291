"""build/probe-static works in a guest that has busybox, and no library."""
import json

from harness import BUILD, fixture
from harness.guest import Guest

STATIC, RING = BUILD / "probe-static", fixture("ring", "static")


def test_with_only_busybox(kernel):
    guest = Guest(kernel, [STATIC, RING], cpus=1)
    try:
        assert guest.sh("find / -xdev -name '*.so*'") == ""
        spec = "'visit n->id far=n->next->id'"
        traced = guest.run(f"probe-static -x {RING} --json --trace {spec} -- {RING}")
        assert json.loads(traced.lines[0])["fields"] == {"id": 10, "far": 20}
        assert "count=" in guest.sh("probe-static --trace 'vfs_write count' -- sh -c 'echo >/dev/null'")
        assert "ret" in guest.sh(f"probe-static -x {RING} --disasm visit")
        guest.run("probe-static -x /none -F").refused("No such file")
        guest.run("DEBUGINFOD_URLS=file:///none probe-static -x /bin/busybox -V main") \
            .refused("debuginfod .left out of the static build")

        # With no HOME, the home folder comes from /etc/passwd, whatever NSS would load.
        guest.sh(f"""echo 'passwd: systemd sss' >/etc/nsswitch.conf
            env -u HOME probe-static -x {RING} --cache {spec}; ls /root/.local/share/probe/saved/*""")
        assert guest.values(str(RING), "far") == [20]
    finally:
        guest.close()
