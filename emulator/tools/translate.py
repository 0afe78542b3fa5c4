"""Turns CUDA C++ into C++ over emulator/cuda/kernel.h. Every line keeps its number."""

from __future__ import annotations

import contextlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

TOKEN = re.compile(
    r"""
      (?P<skipped> //(?:\\\n|[^\n])* | /\*.*?\*/ | \s+ | \\\r?\n )
    | (?P<unroll> \#[ \t]*pragma[ \t]+unroll\b(?:\\\n|[^\n])* )
    | R"(?P<fence>[^\s()\\]{0,16})\(.*?\)(?P=fence)"
    | "(?:\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n])+'
    | \d(?:'?[\w.])* | \w+ | <<< | << | <= | >= | :: | -> | \#\# | .
    """,
    re.VERBOSE | re.DOTALL,
)
OPENERS = {")": "(", "]": "[", "}": "{", ">": "<"}
CLOSERS = {opener: closer for closer, opener in OPENERS.items()}
DEVICE_MARKS = ("__global__", "__device__", "C10_DEVICE", "C10_HOST_DEVICE", "GPU_LAMBDA")
NAMESPACE = "::opdrift::emulator"


class TranslationError(Exception):
    pass


class Token(NamedTuple):
    text: str
    start: int
    end: int


class Edit(NamedTuple):
    start: int
    end: int
    text: str


class Translation:
    def __init__(self, source: str) -> None:
        self.source = source
        self.tokens: list[Token] = []
        self.edits: list[Edit] = []
        for match in TOKEN.finditer(source):
            if match["unroll"]:
                # Unrolling changes no result, and multiplies the time to compile.
                self.edits.append(Edit(*match.span(), "\n" * match[0].count("\n")))
            elif not match["skipped"]:
                self.tokens.append(Token(match[0], *match.span()))

    def text(self, i: int) -> str:
        return self.tokens[i].text if 0 <= i < len(self.tokens) else ""

    def insert_before(self, i: int, text: str) -> None:
        self.edits.append(Edit(self.tokens[i].start, self.tokens[i].start, text))

    def replace(self, i: int, text: str) -> None:
        self.edits.append(Edit(self.tokens[i].start, self.tokens[i].end, text))

    def line(self, i: int) -> int:
        return self.source.count("\n", 0, self.tokens[i].start) + 1

    def refuse(self, i: int, what: str) -> TranslationError:
        return TranslationError(f"{self.line(i)}: {what}")

    def partner(self, i: int) -> int:
        """The bracket that matches this one. Within parentheses, < and > are comparisons."""
        bracket = self.text(i)
        step, other = (1, CLOSERS[bracket]) if bracket in CLOSERS else (-1, OPENERS[bracket])
        depth = 0
        j = i
        while self.text(j):
            if bracket in "<>" and self.text(j) == "()"[step < 0]:
                j = self.partner(j)
            depth += (self.text(j) == bracket) - (self.text(j) == other)
            if depth == 0:
                return j
            j += step
        raise self.refuse(i, f"this '{bracket}' has no '{other}'")

    def outermost(self, start: int) -> Iterator[int]:
        """The tokens from here on, where a bracket stands for all that it holds."""
        i = start
        while self.text(i):
            yield i
            i = self.partner(i) + 1 if self.text(i) in CLOSERS else i + 1

    def kernel_before(self, chevrons: int) -> tuple[int, str]:
        """Where the expression that is launched starts, and the kernel's own name."""
        i = chevrons - 1
        if self.text(i) == ")":
            start = self.partner(i)
            return start, self.text(start + 1)
        if self.text(i) == ">":
            i = self.partner(i) - 1
        name = self.text(i)
        while self.text(i - 1) in ("::", "##", "template"):
            i -= 1
            if self.text(i - 1) == ">":
                i = self.partner(i - 1)
            if self.text(i - 1).isidentifier() and self.text(i - 1) not in ("else", "return", "do"):
                i -= 1
        return i, name

    def launch(self, chevrons: int) -> None:
        start, name = self.kernel_before(chevrons)
        end = chevrons
        while [self.text(end + k) for k in range(4)] != [">", ">", ">", "("]:
            end += 1
            if not self.text(end):
                raise self.refuse(chevrons, "this '<<<' has no '>>>('")
        self.insert_before(
            start,
            f'{NAMESPACE}::launch({{"{name}", __FILE__, __LINE__, __BASE_FILE__}}, '
            "[=](auto&... opdrift_arguments) OPDRIFT_UNCHECKED { ",
        )
        self.replace(chevrons, "(opdrift_arguments...); }, ")
        for k, text in enumerate(("", "", ")")):
            self.replace(end + k, text)

    def shared(self, keyword: int) -> None:
        """`__shared__ T x[N];` declares the type of x, and x becomes a reference to one."""
        start = keyword
        while self.text(start - 1) in ("extern", "static", "volatile"):
            start -= 1
        if self.text(start - 1) == ")" and self.text(self.partner(start - 1) - 1) == "alignas":
            start = self.partner(start - 1) - 1
        words = [self.text(i) for i in range(start, keyword)]
        for i in range(start, keyword):
            self.replace(i, "")
        self.replace(keyword, "typedef volatile" if "volatile" in words else "typedef")
        references = ""
        name = keyword
        for i in self.outermost(keyword + 1):
            if self.text(i) in ("static", "extern"):
                words.append(self.text(i))
                self.replace(i, "")
            elif self.text(i).isidentifier():
                name = i
            elif self.text(i) in (",", ";"):
                self.replace(name, f"{self.text(name)}_type_")
                references += reference_to_shared(self.text(name), "extern" in words)
                if self.text(i) == ";":
                    return self.replace(i, ";" + references)
        raise self.refuse(keyword, "this __shared__ declaration has no ';'")

    def aligned_vector(self, keyword: int) -> None:
        if self.text(keyword + 1) != "(":
            return
        argument_end = self.partner(keyword + 1)
        if (self.text(argument_end + 1), self.text(argument_end + 2)) != ("aligned_vector", "{"):
            return
        alignment = " ".join(self.text(i) for i in range(keyword + 1, argument_end + 1))
        self.insert_before(
            self.partner(argument_end + 2),
            f"[[no_unique_address]] {NAMESPACE}::AlignmentCheck<{alignment}> alignment_check_; ",
        )

    def leave_out_dispatches(self, kept: tuple[str, ...]) -> None:
        i = 0
        while self.text(i):
            if self.text(i).startswith("AT_DISPATCH_") and self.text(i + 1) == "(":
                end = self.partner(i + 1)
                names = (self.text(k)[1:] for k in range(i, end) if self.text(k)[0] == '"')
                # One with no name is in the definition of a macro.
                if (name := next(names, None)) and not name.startswith(kept):
                    self.replace(i, "OPDRIFT_NOT_CORE")
                i = end
            i += 1

    def device_code(self) -> Iterator[tuple[int, int]]:
        """The first and last line of each function and lambda that runs on the device."""
        for mark, token in enumerate(self.tokens):
            if token.text in DEVICE_MARKS and self.text(mark - 1) != "define":
                i = mark
                while self.text(i) not in ("{", ";", ""):
                    i = self.partner(i) + 1 if self.text(i) == "(" else i + 1
                # The branches of an #if may leave a brace open.
                with contextlib.suppress(TranslationError):
                    if self.text(i) == "{":
                        yield self.line(mark), self.line(self.partner(i))

    def result(self) -> str:
        for i, token in enumerate(self.tokens):
            if token.text == "<<<" and self.text(i - 1) != "operator":
                self.launch(i)
            elif token.text == "__shared__":
                self.shared(i)
            elif token.text == "alignas" and self.text(i - 1) == "struct":
                self.aligned_vector(i)
        parts = []
        done = 0
        for edit in sorted(self.edits):
            parts += [self.source[done : edit.start], edit.text]
            done = edit.end
        return "".join(parts) + self.source[done:]


def reference_to_shared(name: str, is_dynamic: bool) -> str:
    # A reference and not a pointer, because kernels take the address and the size of an array.
    bind = f" {name}_type_& {name} = *({name}_type_*){NAMESPACE}"
    if is_dynamic:
        return f"{bind}::dynamicShared();"
    variable = f" static {NAMESPACE}::SharedVariable {name}_variable_;"
    return f"{variable}{bind}::staticShared({name}_variable_, sizeof({name}_type_));"


def translate(source: str, kept_dispatches: tuple[str, ...] | None = None) -> str:
    if kept_dispatches is None and not re.search("<<<|__shared__|aligned_vector|unroll", source):
        return source
    translation = Translation(source)
    if kept_dispatches is not None:
        translation.leave_out_dispatches(kept_dispatches)
    return translation.result()


if __name__ == "__main__":
    Path(sys.argv[2]).write_text(translate(Path(sys.argv[1]).read_text()))
