"""Write `accel_lint/facts/hip_gaps.toml`: what nvcc accepts and a HIP compiler rejects after torch's hipify.

    python benchmarks/hip_gaps.py PYTHON_WITH_TORCH HIPCC [HIPCC ...] > accel_lint/facts/hip_gaps.toml

Give one compiler for each HIP release, oldest first, with hipCUB. nvcc must be on PATH. Each name, call and header is
one line of a source, and the lines with errors are the answer.
"""

import re
import subprocess
import sys
import tempfile
import textwrap
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from hip_toolchain import HIPCC, NVCC, hip_headers, hip_release, hipified, output_of

from accel_lint.native.gaps import respelt_for_hip

BOTH = ["cuda.h", "cuda_runtime.h", "cuda_fp16.h", "cuda_bf16.h", "cuComplex.h", "cooperative_groups.h", "cub/cub.cuh"]
CUDA_ALONE = ["cuda_fp8.h", "cuda_fp4.h", "cuda_pipeline.h", "cuda_awbarrier_primitives.h", "math_constants.h"]
CUDA_ALONE += [f"cooperative_groups/{name}.h" for name in ("reduce", "scan", "memcpy_async")]
HIP_ALONE = ["hip/hip_math_constants.h"]
# Of the driver's interface only tensor maps: hipify translates the rest of what extensions use.
PUBLIC = re.compile(
    r"""(?x) __[a-z].* | cuda[A-Z].* | CUDART_.* | CUtensorMap.* | cuTensorMapEncode.* | nv_.* | make_.* | atomic.*
      | cuC(?:[a-gi-np-su-z]|onj|omplex).* | h2?[a-z]{3,5}\d*(?:_approx)? | \w+4_\d\da | (?:u|u?ll)m(?:in|ax)
      | cooperative_groups::[a-z].* | cub::(?:Block|Warp|Device|Thread|BLOCK_|WARP_|[A-Z][a-z]+$).*"""
)
# Implementation details, struct tags, and the interfaces to graphics.
PRIVATE = re.compile(
    r"""(?x) .*(?:_impl|_st|_enum|_union|_v\d|_ptsz|_ptds|_helper|_if|Reserved\d+|::details|_base|Kernel\w+Policy)
      | __(?:internal|cuda|nv_tex|nv_[is]|nvvm|pm\d|\w+Atomic|match\d|tile|device_builtin|float_simpl).*
      | __(?:annotate|export|import|location|no_return|thread)__ | .*(?i:egl|vdpau|d3d|nvsci).* | cub::\w+Kernel"""
)
PUBLIC_MACRO = re.compile(r"CUDART_(?!VERSION|CB|DEVICE)\w+|cuda[A-Z]\w+|__[a-z]+(?:_[a-z]+)*__")
PROTOTYPE = re.compile(r"\(\(device\)\)[^;{}]*?\b(\w+)\(((?:const |unsigned |signed |long )*\w+[\w *,]*)\)\s*[;{]")
NOT_A_HEADER = re.compile(r"crt/|Open|generated_|cupti_|nvperf|.*(?:__|\.hpp|\.inl|detail|agent|dispatch|special)")
Gaps = dict[str, list[str]]


def includes(headers: list[str]) -> str:
    return "".join(f"#include <{name}>\n" for name in headers)


def rejected(compiler: list[str], source: Path, probes: dict[str, str], python: str | None = None) -> set[str]:
    """The keys of the probes that do not compile. With `python`, the source is hipified first."""
    lines = (f'#line 1 "probe{number}"\n{text}\n' for number, text in enumerate(probes.values()))
    source.write_text(includes(BOTH + (HIP_ALONE if python else CUDA_ALONE)) + "".join(lines))
    path = hipified(python, source.parent, [source], [])[0] if python else source
    errors = subprocess.run([*compiler, path], capture_output=True, text=True, cwd=source.parent).stderr
    if "fatal error" in errors:
        sys.exit(errors[-2000:])
    failed = set(map(int, re.findall(r"^probe(\d+)[:(].*(?:error|requested here)", errors, re.MULTILINE)))
    return {key for number, key in enumerate(probes) if number in failed}


def rejected_keywords(names: set[str]) -> set[str]:
    """The names that end in a word which cannot be declared."""
    words = sorted({name.rpartition(":")[2] for name in names})
    text = "".join(f"namespace n {{ enum {{ {word} }}; }}\n" for word in words)
    command = ["g++", "-std=gnu++20", "-xc++", "-fsyntax-only", "-"]
    errors = subprocess.run(command, input=text, capture_output=True, text=True).stderr
    keywords = {words[int(row) - 1] for row in re.findall(r"<stdin>:(\d+):\d+: error", errors)}
    return {name for name in names if name.rpartition(":")[2] in keywords}


def naming(names: set[str]) -> dict[str, str]:
    return {
        name: f"#if !defined({name.partition(':')[0]})\nnamespace probe{number} {{ using ::{name}; }}\n#endif"
        for number, name in enumerate(sorted(names))
    }


def toolkit_text(source: Path) -> tuple[Path, dict[str, str]]:
    """The toolkit's include folder, and what the preprocessor keeps of each of its headers."""
    source.write_text(includes(BOTH + CUDA_ALONE))
    pieces = re.split(r'(?m)^# \d+ "(.*?)".*\n', output_of(*NVCC, "-arch=sm_100", "-E", "-Xcompiler", "-dD", source))
    folder = next(Path(path).resolve().parent for path in pieces[1::2] if path.endswith("/cuda_runtime.h"))
    texts: dict[str, str] = defaultdict(str)
    for path, text in zip(pieces[1::2], pieces[2::2], strict=True):
        if (real := Path(path).resolve()).is_relative_to(folder):
            texts[str(real.relative_to(folder))] += text
    return folder, texts


def candidates(texts: dict[str, str]) -> Iterator[str]:
    for path, text in texts.items():
        words = set(re.findall(r"\b[A-Za-z_]\w+", re.sub(r"(?m)^#.*", "", text)))
        if path.startswith("cooperative_groups"):
            yield from (f"cooperative_groups::{word}" for word in words)
        elif path.startswith("cccl/cub/"):
            yield from (f"cub::{word}" for word in words if word[0].isupper())
        elif not path.startswith("cccl/"):
            yield from words
            yield from filter(PUBLIC_MACRO.fullmatch, re.findall(r"(?m)^#define (\w+)", text))


def calls(texts: dict[str, str], names: set[str]) -> dict[str, str]:
    """For each overloaded device function and first parameter's type, a call with the types that CUDA declares."""
    found: dict[str, dict[str, str]] = defaultdict(dict)
    for path, text in texts.items():
        for name, parameters in PROTOTYPE.findall(text) if not path.startswith(("cccl/", "cooperative")) else ():
            types = [re.sub(r"\w+\s*$", "", each).strip() for each in parameters.split(",")]
            # Masks are the business of ACC504.
            if name in names and all(types) and not re.search(r"_sync|^cuda", name):
                if first := re.fullmatch(r"(?:const )?(\w+) ?\*?(?: ?const)?", types[0]):
                    declared = ", ".join(f"{kind} a{index}" for index, kind in enumerate(types))
                    passed = ", ".join(f"a{index}" for index in range(len(types)))
                    found[name].setdefault(first[1], f"({declared}) {{ {name}({passed}); }}")
    return {
        f"{name}({kind})": f"__device__ void probe_{name}_{kind}{call}"
        for name, overloads in found.items()
        for kind, call in overloads.items()
    }


def missing_headers(python: str, folder: Path, source: Path, hip_folder: Path) -> set[str]:
    roots = [(folder, "*.h"), (folder, "cooperative_groups/*.h"), (folder, "nvtx3/*.h"), (folder / "cccl", "nv/target")]
    names = sorted(str(path.relative_to(root)) for root, glob in roots for path in root.glob(glob))
    names = [name for name in names if not NOT_A_HEADER.match(name)]
    source.write_text("\n" + includes(names))
    translated = re.findall(r"<(.*)>", hipified(python, source.parent, [source], [])[0].read_text())
    return {old for old, new in zip(names, translated, strict=True) if old == new and not (hip_folder / new).exists()}


def translated_of_cub(python: str) -> list[str]:
    """hipify knows CUB's headers and names one by one."""
    keys = output_of(python, "-c", "from torch.utils.hipify.hipify_python import PYTORCH_MAP; print(*PYTORCH_MAP)")
    return re.findall(r"(?<!\S)cub(?:/|::)\S+", keys)


def defined_by_torch(python: str) -> set[str]:
    """The CUDA names that torch's own headers define for ROCm."""
    folder = Path(output_of(python, "-c", "import torch; print(torch.__path__[0])").strip(), "include")
    texts = (path.read_text() for part in ("c10", "ATen/cuda") for path in (folder / part).rglob("*.*h"))
    return {name for text in texts for name in re.findall(r"(?m)^# *define (cuda\w+)[ \\\n]+hip", text)}


def listed(key: str, words: list[str]) -> str:
    lines = textwrap.wrap(" ".join(sorted(words)), 120, break_long_words=False, break_on_hyphens=False)
    return "\n".join([f'{key} = """', *lines]) + '"""'


def main(python: str, *compilers: str) -> None:
    gaps: dict[str, Gaps] = {kind: defaultdict(list) for kind in ("headers", "names", "overloads")}
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch, "probe.cu")
        folder, texts = toolkit_text(source)
        nvcc = [*NVCC, "-arch=sm_100", "-ptx", "-Xcudafe", "--error_limit=1000000"]
        names = {name for name in candidates(texts) if PUBLIC.fullmatch(name) and not PRIVATE.fullmatch(name)}
        names -= defined_by_torch(python)
        # A keyword in a probe would derail the parser for the probes after it.
        names -= rejected_keywords(names)
        names -= rejected(nvcc, source, naming(names))
        overloads = calls(texts, names)
        overloads = {key: overloads[key] for key in overloads.keys() - rejected(nvcc, source, overloads)}
        twins = set(filter(None, map(respelt_for_hip, names)))
        for compiler in compilers:
            hipcc, release = [compiler, *HIPCC, "-fsyntax-only", "-ferror-limit=0"], hip_release(compiler)
            hipcc.append("-fno-spell-checking")
            absent = rejected(hipcc, source, naming(names | twins), python)
            probes = {key: text for key, text in overloads.items() if key.partition("(")[0] not in absent}
            found = {
                "headers": missing_headers(python, folder, source, hip_headers(compiler)),
                "names": {name for name in absent & names if "cub::" not in name or f"hip{name}" in absent},
                "overloads": rejected(hipcc, source, probes, python),
            }
            for kind, keys in found.items():
                for key in keys:
                    gaps[kind][key].append(release)
            twins -= absent
    cuda = re.findall(r"release ([\d.]+)", output_of("nvcc", "--version"))[0]
    torch = output_of(python, "-c", "import torch; print(torch.__version__.partition('+')[0])").strip()
    print(f"# Written by benchmarks/hip_gaps.py from CUDA {cuda}, after the hipify of torch {torch}. Do not edit.")
    print(f"releases = {list(map(hip_release, compilers))}".replace("'", '"'))
    print("\n# All that hipify translates of CUB. `gaps` has the names that hipCUB lacks.")
    print(listed("cub", translated_of_cub(python)))
    renamed = [name for name in gaps["names"] if respelt_for_hip(name) in twins]
    print("\n# Missing names that every release has under HIP's prefix.\n" + listed("twins", renamed))
    for releases in sorted({tuple(each) for kind in gaps.values() for each in kind.values()}):
        print(f"\n[[gaps]]\nmissing-in = {list(releases)}".replace("'", '"'))
        for kind, entries in gaps.items():
            print(listed(kind, [key for key in entries if tuple(entries[key]) == releases]))


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
