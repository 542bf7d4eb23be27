"""Joins a page's blocks of one language into a program, which prints a mark after each."""

import re

from pages import Block

ACCELERATOR = re.compile(r'(Strategy\("|--device |TAHR_DEVICE=)(tpu|gpu)(?![:\w])')
SHELL_LINES_LEFT_OUT = {
    r"\b(mpirun|mpiexec|srun|sbatch)\s": "it starts an MPI job",
    r"\b(pip|hf|gcloud|ssh|curl)\s": "it needs a network",
    r"\btensorboard\s": "it starts a server",
    r"\b(make|cmake|ctest|pytest)\s": "it builds or tests the project",
    r"\bbench/|\btahr-bench\b": "it is a benchmark",
}

CPP_INCLUDE = re.compile(r"^#include .*", re.MULTILINE)
CPP_FUNCTION = re.compile(r"^[\w:<>]+ \w+\([^=\[\n]*\) \{\n.*?^\}$", re.MULTILINE | re.DOTALL)


def mark(block: Block) -> str:
    return f"[end of {block}]"


def runnable(block: Block) -> tuple[str, list[str]]:
    """The code as it can run on any machine, and what that leaves untested."""
    code, gaps = block.code, []
    if block.language == "sh":
        code = re.sub(r"\s#.*", "", code.replace("\\\n", " "))
        for pattern, reason in SHELL_LINES_LEFT_OUT.items():
            code, count = re.subn(rf"^.*({pattern}).*", ":", code, flags=re.MULTILINE)
            gaps += [reason] if count else []
    code, count = ACCELERATOR.subn(r"\1xla-cpu:8", code)
    return code, gaps + (["it needs an accelerator, and ran on xla-cpu:8 instead"] if count else [])


def shell_script(blocks: list[Block]) -> str:
    return "set -euxo pipefail\n" + "".join(
        f"{'' if block.skip else runnable(block)[0]}\necho '{mark(block)}'\n" for block in blocks
    )


def python_script(blocks: list[Block]) -> str:
    lines = [f"exec(open({str(blocks[0].givens / 'given.py')!r}).read())"]
    for block in blocks:
        code = "\n" * (block.line - 1) + runnable(block)[0]
        compiled = f"compile({code!r}, {str(block.page)!r}, 'exec')"
        lines += [compiled if block.skip else f"exec({compiled})", f"print({mark(block)!r}, flush=True)"]
    return "\n".join(lines)


def cpp_page(blocks: list[Block]) -> str:
    """Each block is a scope inside the one before, so it may use that one's names, or declare them again."""
    functions, body = "", ""
    for block in blocks:
        code = CPP_INCLUDE.sub("", runnable(block)[0])
        for found in CPP_FUNCTION.finditer(code):
            line = block.line + code.count("\n", 0, found.start())
            functions += f'#line {line} "{block.page}"\n{found[0].replace("int main(", "void main(")}\n'
        rest = CPP_FUNCTION.sub(lambda found: "\n" * found[0].count("\n"), code)
        rest = f'\n#line {block.line} "{block.page}"\n{rest}' + ("main();" if "int main(" in code else "")
        body += f"if (false) {{{rest}}}\n{{" if block.skip else f"{{{rest}"
        body += f'std::cout << "{mark(block)}" << std::endl;\n'
    given = re.sub(r"\W", "", blocks[0].page.stem.title()) + "Page"
    if f"struct {given} " not in (blocks[0].givens / "given.h").read_text():
        given = "AnyPage"
    return f"{functions}struct Page : {given} {{ void run() {{\n{body}{'}' * len(blocks)} }} }};\n"


def cpp_program(pages: list[list[Block]]) -> str:
    """One file for all pages, since the headers are most of the work. Its argument is the path of the page to run."""
    includes = [line for blocks in pages for block in blocks for line in CPP_INCLUDE.findall(block.code)]
    parts = [*includes, f'#include "{pages[0][0].givens / "given.h"}"']
    parts += [f"namespace page_{number} {{\n{cpp_page(blocks)}}}" for number, blocks in enumerate(pages)]
    parts.append("int main(int, char** argv) {")
    for number, blocks in enumerate(pages):
        parts.append(f'if (argv[1] == std::string("{blocks[0].page}")) page_{number}::Page().run();')
    return "\n".join([*parts, "}\n"])
