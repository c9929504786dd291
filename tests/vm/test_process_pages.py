"""-p with a process that has no main thread, or does not run its file's pages."""
import json

import pytest

from harness import fixture, kernel_file

REMAP = fixture("remap")


def overlay_module(kernel):
    return kernel_file(kernel, "**/overlay.ko*")


def start(guest, command):
    return int(guest.sh(f"rm -f ready; {command} >ready & await grep -qs ready ready; echo $!"))


def trace(guest, pid, *options):
    return guest.probe("-p", pid, *options, "--json", "--trace", "tick n", "--max-hits", 2, "--duration", 30)


def fields(result):
    return [json.loads(text)["fields"] for text in result.lines]


def test_the_main_thread_has_exited(guest):
    pid = int(guest.sh(f"{fixture('leaderless')} >/dev/null & await grep -q zombie /proc/$!/status; echo $!"))
    assert fields(trace(guest, pid)) == [{"n": 7}] * 2
    assert "libc.so" in guest.probe("-p", pid, "--buildid-list").ok().out


def test_text_in_place(guest):
    result = trace(guest, start(guest, REMAP))
    assert fields(result) == [{"n": 7}] * 2 and "pages" not in result.err


def test_text_in_anonymous_memory(guest):
    pid = start(guest, f"{REMAP} move")
    trace(guest, pid).refused("anonymous memory or huge pages")
    trace(guest, pid, "-x", REMAP).refused("anonymous memory or huge pages")
    guest.probe("-p", pid, "-L", "tick", "--count", "--duration", 1).refused("anonymous")
    guest.probe("-p", pid, "tick").ok().says("warning.*anonymous")


def start_on_overlay(guest, layers):
    guest.sh(f"grep -q overlay /proc/filesystems || insmod {overlay_module(guest.kernel)};"
             f"mkdir lower upper work merged; cp {REMAP} lower;"
             f"mount -t overlay -o lowerdir={layers}lower,upperdir={layers}upper,workdir={layers}work none merged")
    return start(guest, "merged/remap")


@pytest.fixture
def unmounted(guest):
    yield
    guest.sh("umount -l merged")


@pytest.mark.guest_files.with_args(overlay_module)
def test_a_copy_up_is_seen_through(guest, unmounted):
    pid = start_on_overlay(guest, "$PWD/")
    assert "overlayfs" not in trace(guest, pid).ok().err
    guest.sh("chmod 700 merged/remap")
    assert fields(trace(guest, pid).says("overlayfs.*lower/remap")) == [{"n": 7}] * 2

    later = trace(guest, start(guest, "merged/remap"))
    assert fields(later) == [{"n": 7}] * 2 and "overlayfs" not in later.err


@pytest.mark.guest_files.with_args(overlay_module)
def test_a_copy_up_while_the_only_page_of_code_has_a_breakpoint(guest, unmounted):
    pid = start_on_overlay(guest, "$PWD/")
    guest.sh("probe -x lower/remap tick; switch_probes 1; chmod 700 merged/remap")
    assert fields(trace(guest, pid).says("overlayfs.*lower/remap")) == [{"n": 7}] * 2


@pytest.mark.guest_files.with_args(overlay_module)
def test_a_copy_up_whose_lower_layer_is_out_of_reach(guest, unmounted):
    pid = start_on_overlay(guest, "")
    guest.sh("chmod 700 merged/remap")
    trace(guest, pid).refused("overlayfs has copied the file up")
