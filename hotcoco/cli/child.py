"""Running a program as a child, where it cannot take this process's place, so that the caller notices no difference."""

import signal
import subprocess
import sys

# The keyboard's signals reach the program too, which decides what they mean. Windows has one for Ctrl-Break.
_FROM_THE_KEYBOARD = [getattr(signal, name) for name in ("SIGINT", "SIGBREAK") if hasattr(signal, name)]


def wait_for(command: list[str], environment: dict[str, str]) -> int:
    """Run the program, and give its exit status as a shell would."""
    with subprocess.Popen(command, env=environment, close_fds=False) as process:
        handlers = {number: signal.signal(number, signal.SIG_IGN) for number in _FROM_THE_KEYBOARD}
        handlers[signal.SIGTERM] = signal.signal(signal.SIGTERM, lambda number, _: process.send_signal(number))
        if sys.platform == "win32":
            _end_with_this_process(process.pid)
        status = process.wait()
    for number, handler in handlers.items():
        signal.signal(number, handler)
    if status < 0:  # A signal ended it.
        return 128 - status
    if status >= 1 << 31:  # Windows gives such a status after Ctrl-C or a crash, and `sys.exit` takes it only signed.
        return status - (1 << 32)
    return status


if sys.platform == "win32":
    import ctypes
    from ctypes import wintypes

    _EXTENDED_LIMIT_INFORMATION = 9
    _KILL_ON_JOB_CLOSE, _SILENT_BREAKAWAY_OK = 0x2000, 0x1000
    _PROCESS_TERMINATE, _PROCESS_SET_QUOTA = 0x1, 0x100

    class _Limits(ctypes.Structure):
        """JOBOBJECT_EXTENDED_LIMIT_INFORMATION, of which only the flags are used."""

        _fields_ = (("times", ctypes.c_int64 * 2), ("flags", wintypes.DWORD), ("others", ctypes.c_int64 * 15))

    def _end_with_this_process(pid: int) -> None:
        """Windows ends a process without a signal to pass on, but it ends a job's members with the job's owner.

        The program's own children stay out of the job, so they fare as they would under `python`.
        """
        kernel = ctypes.WinDLL("kernel32")
        kernel.CreateJobObjectW.restype = kernel.OpenProcess.restype = wintypes.HANDLE
        job = wintypes.HANDLE(kernel.CreateJobObjectW(None, None))
        limits = _Limits(flags=_KILL_ON_JOB_CLOSE | _SILENT_BREAKAWAY_OK)
        kernel.SetInformationJobObject(job, _EXTENDED_LIMIT_INFORMATION, ctypes.byref(limits), ctypes.sizeof(limits))
        program = wintypes.HANDLE(kernel.OpenProcess(_PROCESS_TERMINATE | _PROCESS_SET_QUOTA, False, pid))
        kernel.AssignProcessToJobObject(job, program)
        kernel.CloseHandle(program)
