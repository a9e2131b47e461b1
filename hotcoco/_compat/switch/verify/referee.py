"""The process in which the real pycocotools repeats calls. Apart, it can neither crash the program nor change it."""

import contextlib
import json
import pickle
import subprocess

from hotcoco._compat.switch import fresh
from hotcoco._compat.switch.verify.findings import Verdict

REPLY = b"hotcoco replies "  # Whatever else the process prints as it starts is passed over.


class RefereeError(Exception):
    """There is no real pycocotools, or it crashed or hung."""


class Referee:
    """Starts its process at the first question, and again after a crash. The process ends when its input does."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None

    def version(self) -> str:
        [version] = self._ask(None)
        return version

    def judge(self, call: str, given: bytes, answer: bytes) -> tuple[Verdict, str]:
        """Repeat a call on its pickled input, and compare with hotcoco's pickled answer."""
        verdict, detail = self._ask((call, given, answer))
        return Verdict(verdict), detail

    def close(self, *, is_inherited: bool = False) -> None:
        """End the process. A forked child only lets go of its parent's."""
        process, self._process = self._process, None
        if process is None:
            return
        if is_inherited:
            process.returncode = 0
        else:
            process.kill()
        with contextlib.suppress(OSError), process:  # This closes the pipes, and waits.
            pass

    def _ask(self, question: object) -> list[str]:
        try:
            reply = self._exchange(question)
        except BaseException:  # After Ctrl-C, the next reply would be that to this question.
            self.close()
            raise
        if "error" in reply:
            raise RefereeError(reply["error"][0])
        return reply["answer"]

    def _exchange(self, question: object) -> dict[str, list[str]]:
        if self._process is None:
            self._process = subprocess.Popen(
                fresh.python_running("hotcoco.testing._repeating"),
                env=fresh.environment(is_switched=False),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
            )
        questions, replies = self._process.stdin, self._process.stdout
        assert questions is not None and replies is not None
        with contextlib.suppress(OSError):  # It has ended, which the missing reply shows.
            pickle.dump(question, questions)
            questions.flush()
        for line in replies:
            if REPLY in line:
                reply: dict[str, list[str]] = json.loads(line.partition(REPLY)[2])
                return reply
        raise RefereeError("pycocotools crashed or hung")
