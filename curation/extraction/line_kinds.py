"""Which lines of a plain text are code or display math.

One line proves little: prose can end in a semicolon, and a menu can say `import cars`. So a line is code only in a run
that has several lines of plain code, with nothing between them but what code also has.
"""

import re

from curation.document import CODE, MATH, PROSE

_PROSE, _BLANK, _POSSIBLE, _COMMENT, _PLAIN = range(5)
_FEWEST_PLAIN_LINES = 2
_SOURCE_FILE_SHARE = 0.85
_LONGEST_FORMULA = 60
_READ_OF_A_LINE = 200
_PIECE = 1 << 18
_RUN = re.compile(b"[^%c]{%d,}" % (_PROSE, _FEWEST_PLAIN_LINES))

_START = re.compile(
    r"""(?P<comment>\#(?!\s*include|define|ifn?def|pragma|undef|if\s|endif|else$)|//|/\*|\*/|<!--|--\s|[rb]?(?:\"\"\"|'''))
    |(?P<plain>[})\]]+[;,]?$|\}\s*(?:else|catch|finally|while)\b|>>>\s|\$\s[a-z./][\w./-]*\s[-\w]|<\?(?:php|xml)
        |\#
        |import\s[\w.]+(?:\sas\s\w+|(?:,\s?[\w.]+)*);?$|from\s[\w.]+\simport\s|import\s.*\sfrom\s['"]
        |(?:async\s|pub\s|export\s)?(?:def|fn|func|function)\s[\w.]+\s?[(<]|class\s\w+\s?(?:[({]|:\s*$|:\s*public)
        |(?:const|let|var|val)\s(?:mut\s)?\w+\s?[=:]|(?:try|else|finally|public|private|protected):$|template\s?<
        |(?:if|elif|while|with|except)\b.*[\w)\]'"]:$(?<=[)\]'"\d]:)
        |for\s\w+(?:,\s?\w+)*\sin\s\S+.*:$
        |(?:if|for|while|switch)\s?\(.*[=<>;!&].*\)$|"[\w .-]+":\s?["\[{\dtfn]
        |</?[a-z][\w:.-]*(?:\s[\w:-]+=.*)?/?>(?:.*>)?$
        |[A-Za-z_$][\w$.\[\]'"]*+\s?[-+*/|:]?=\s?(?:["'\[{]|[\w.]{3,}[(\[]|True|False|None|new\s)
        |\$?[a-z_][a-z\d]++[_.\[][\w.\[\]'"]++\s?[-+*/|:]?=\s?\S|[a-z_][\w.]{3,}+\((?!s\)|es\)).*[),]$
        |(?:SELECT|INSERT\sINTO|CREATE\sTABLE|DELETE\sFROM|FROM|WHERE|GROUP\sBY|ORDER\sBY)\s[a-z*`"])
    |(?P<possible>[A-Za-z_$@][\w$.\[\]]*+(?:,\s?\w+)*+\s?[-+*/|:]?=|@[\w.]+(?:\(|$)|[\w.:]++\(|[\[{(<.*#"']\S*$|\*\s|\.\.\.
        |(?:return|if|elif|else|for|while|with|except|end|fi|done|do|then|case|using|namespace|package|struct|class)\b)""",
    re.X,
)
_STATEMENT = re.compile(
    r"\w\(|[\w\]]\s*[-+*/|:]?=\s*\S|\w\[|::|->|\+\+|<<"
    r"|^(?:return|break|continue|using|package|int|double|float|char|bool)\b|^[\w-]+: ?\S+;"
)
_MULTILINE_COMMENT = re.compile(r'''"""|\'\'\'|^/\*''')
_FENCE = re.compile(r"(`{3,}|~{3,}(?=\s*[a-z]))\s*[\w+#.-]*(?:\s[^`]*)?$")
_DISPLAY = re.compile(
    r"\$\$|\\\[|\\begin\{((?:equation|align|alignat|eqnarray|gather|multline|displaymath|"
    r"array|cases|[pbv]?matrix)(?:ed)?\*?)\}"
)
_MATHEMATICAL = re.compile(r"[\\^_=<>]|\w\s?\+\s?\w")


def detect_line_kinds(text: str) -> bytes:
    """Return `PROSE`, `CODE` or `MATH` for each line of `text.split("\\n")`."""
    lines = _split_lines(text)
    kinds = bytearray([PROSE]) * len(lines)
    evidence = bytearray(map(_weigh_line, lines))
    if "```" in text or "~~~" in text or "$$" in text or "\\[" in text or "\\begin" in text:
        _mark_delimited(lines, kinds, evidence)
    if evidence.count(_PLAIN) >= _FEWEST_PLAIN_LINES:
        if "/*" in text or '"""' in text or "'''" in text:
            _join_comments(lines, evidence)
        if _is_source_file(lines, evidence):
            return bytes([CODE]) * len(lines)
        _mark_runs(evidence, kinds)
    return bytes(kinds)


def _split_lines(text: str) -> list[str]:
    """A string takes 50 bytes besides its text. Only lines that repeat can be much shorter, so those share one."""
    if len(text) <= _PIECE:
        return text.split("\n")
    lines: list[str] = []
    start = 0
    while start <= len(text):
        end = text.find("\n", start + _PIECE) % (len(text) + 1)
        piece, known = text[start:end].split("\n"), dict[str, str]()
        lines += map(known.setdefault, piece, piece)
        start = end + 1
    return lines


def _weigh_line(line: str) -> int:
    stripped = line.strip()
    if not stripped:
        return _BLANK
    found = _START.match(stripped, 0, _READ_OF_A_LINE)
    group = found.lastgroup if found else None
    if group == "comment":
        return _COMMENT
    last = stripped[-1]
    if stripped[0] == "•" or stripped.endswith(("$;", "$,", "$.", "\xa0;")):
        return _PROSE
    if group == "plain" or last == "{" or (last == ";" and _STATEMENT.search(stripped, 0, _READ_OF_A_LINE)):
        return _PLAIN
    if "; //" in stripped or ";//" in stripped:
        return _PLAIN
    is_sentence = last in ".?!。" and len(stripped) > 60
    return _POSSIBLE if not is_sentence and (group or line[0] in " \t" or last in ";(}\\") else _PROSE


def _mark_delimited(lines: list[str], kinds: bytearray, evidence: bytearray) -> None:
    """Mark fenced code and displayed TeX."""
    at = 0
    while at < len(lines):
        line, kind, end = lines[at].strip(), PROSE, at
        if fence := _FENCE.match(line, 0, _READ_OF_A_LINE):
            kind = CODE
            end = next(
                (end for end in range(at + 1, len(lines)) if lines[end].lstrip().startswith(fence[1])), len(lines) - 1
            )
        elif opener := _DISPLAY.match(line):
            closer = f"\\end{{{opener[1]}}}" if opener[1] else "$$" if opener[0] == "$$" else "\\]"
            body = [line[opener.end() :], *lines[at + 1 : at + _LONGEST_FORMULA]]
            length = next((count for count, part in enumerate(body) if closer in part), None)
            if length is not None:
                tex, _, after = "\n".join(body[: length + 1]).partition(closer)
                if _MATHEMATICAL.search(tex) and (length or len(after.strip()) < 12):
                    kind, end = MATH, at + length
        if kind != PROSE:
            kinds[at : end + 1] = bytes([kind]) * (end + 1 - at)
            evidence[at : end + 1] = bytes([_PROSE]) * (end + 1 - at)
        at = end + 1


def _join_comments(lines: list[str], evidence: bytearray) -> None:
    """Count the sentences inside block comments and triple quotes as comments."""
    closer, start = "", 0
    for at, line in enumerate(lines):
        if closer:
            if closer in line:
                evidence[start : at + 1] = bytes([_COMMENT]) * (at + 1 - start)
                closer = ""
        elif evidence[at] and (opener := _MULTILINE_COMMENT.search(line.lstrip())):
            wanted = "*/" if opener[0] == "/*" else opener[0]
            if wanted not in line.lstrip()[opener.end() :]:
                closer, start = wanted, at + 1
    # A file that was cut short may end inside one.
    if closer and evidence.count(_PLAIN, 0, start) > evidence.count(_PROSE, 0, start):
        evidence[start:] = bytes([_COMMENT]) * (len(lines) - start)


def _is_source_file(lines: list[str], evidence: bytearray) -> bool:
    """A source file has next to no prose outside its comments, and does not open with a sentence."""
    written = len(evidence) - evidence.count(_BLANK)
    prose = [lines[at] for at in range(len(lines)) if evidence[at] == _PROSE] if _PROSE in evidence else []
    if any(line.count(" ") > 5 and line.rstrip().endswith((".", ":", "?")) and line[0].isupper() for line in prose):
        return False
    plain_enough = evidence.count(_PLAIN) * 10 >= evidence.count(_POSSIBLE) + len(prose)
    return (
        plain_enough
        and len(prose) <= (1 - _SOURCE_FILE_SHARE) * written
        and not any(line.startswith("```") for line in prose)
    )


def _mark_runs(evidence: bytearray, kinds: bytearray) -> None:
    for found in _RUN.finditer(evidence):
        run, start = found[0], found.start()
        plain = run.count(_PLAIN)
        if plain >= _FEWEST_PLAIN_LINES and plain * 8 >= run.count(_POSSIBLE):
            first, last = len(run) - len(run.lstrip(bytes([_BLANK]))), len(run.rstrip(bytes([_BLANK])))
            kinds[start + first : start + last] = bytes([CODE]) * (last - first)
