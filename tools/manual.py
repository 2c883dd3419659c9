"""The MkDocs hook for the pages that are derived: the differences from Paddle, and the API reference."""

import doctest
import html
import importlib
import inspect
import re
from pathlib import Path

from mkdocs.structure.files import File

NAMESPACES = """
    paddle paddle.Tensor paddle.amp paddle.audio paddle.autograd paddle.callbacks paddle.device paddle.distributed
    paddle.distributed.fleet paddle.distributed.fleet.meta_parallel paddle.distributed.sharding paddle.distribution
    paddle.fft paddle.geometric paddle.hub paddle.incubate paddle.incubate.nn paddle.incubate.nn.functional
    paddle.inference paddle.io paddle.jit paddle.linalg paddle.metric paddle.nn paddle.nn.functional
    paddle.nn.initializer paddle.nn.utils paddle.onnx paddle.optimizer paddle.optimizer.lr paddle.profiler
    paddle.quantization paddle.regularizer paddle.signal paddle.sparse paddle.static paddle.static.nn paddle.testing
    paddle.text paddle.utils paddle.vision.datasets paddle.vision.models paddle.vision.ops paddle.vision.transforms
""".split()
GATHERED = re.compile(r"^## (Where yuloh differs from Paddle|What is missing)\n(.*?)(?=^## |\Z)", re.M | re.S)


def differences(pages):
    parts = ["# Differences from Paddle\nEvery known one, gathered from the pages on each subject.\n"]
    for page in pages:
        text = page.read_text("utf-8")
        if sections := GATHERED.findall(text):
            parts.append(f"## [{text.splitlines()[0].removeprefix('# ')}]({page.name})")
            parts += [("Missing:\n\n" if "missing" in title else "") + body for title, body in sections]
    return "\n\n".join(parts)


def signature(value):
    try:
        found = inspect.signature(value)
    except (TypeError, ValueError):
        return ""
    bare = [x.replace(annotation=x.empty) for x in found.parameters.values() if x.name != "self"]
    return re.sub(r" at 0x\w+", "", str(found.replace(parameters=bare, return_annotation=found.empty)))


def docstring(value):
    """As Markdown, with the examples fenced."""
    text = inspect.cleandoc(value.__doc__) if isinstance(value.__doc__, str) else ""
    parts = []
    for paragraph in text.split("\n\n"):
        is_example = doctest.DocTestParser().get_examples(paragraph) or paragraph.startswith("    ")
        prose = re.sub(r"`[^`]*`|[<\[*]", lambda x: x[0] if len(x[0]) > 1 else f"&#{ord(x[0])};", paragraph)
        parts.append(f"```\n{paragraph}\n```" if is_example else prose)
    return "\n\n".join(parts)


def entry(name, value, heading):
    call = html.escape(name + signature(value)).replace("*", "&#42;").replace("_", "&#95;").replace("[", "&#91;")
    return f"{heading}\n<code>{call}</code>\n\n{docstring(value)}"


def members(owner):
    names = getattr(owner, "__all__", None) or [name for name in dir(owner) if not name.startswith("_")]
    found = {name: getattr(owner, name) for name in sorted(names, key=str.lower)}
    return {
        name: value
        for name, value in found.items()
        if isinstance(value, property)
        or (callable(value) and getattr(value, "__module__", "").startswith(("paddle", "yuloh")))
        if not inspect.ismodule(value)
    }


def reference(namespace):
    owner = (
        importlib.import_module("paddle").Tensor if namespace == "paddle.Tensor" else importlib.import_module(namespace)
    )
    parts = [f"# {namespace}\n{docstring(owner)}"]
    for name, value in members(owner).items():
        parts.append(entry(name, value, f"## `{name}`"))
        methods = vars(value).items() if isinstance(value, type) and name != "Tensor" else ()
        parts += [
            entry(f"{name}.{key}", method, "")
            for key, method in methods
            if not key.startswith("_") and inspect.isfunction(method) and method.__doc__
        ]
    return "\n\n".join(parts)


def on_config(config):
    config.nav.append({"API reference": [f"reference/{namespace}.md" for namespace in NAMESPACES]})


def on_files(files, config):
    sections = [names for entry in config.nav if isinstance(entry, dict) for names in entry.values()]
    listed = [Path(config.docs_dir, name) for names in sections for name in names]
    pages = [page for page in listed if page.exists()]
    files.append(File.generated(config, "differences.md", content=differences(pages)))
    for namespace in NAMESPACES:
        files.append(File.generated(config, f"reference/{namespace}.md", content=reference(namespace)))


def on_page_markdown(markdown, **_):
    """GitHub lets a list or a table follow a line of prose at once, and Python-Markdown needs a blank line."""
    blocks = re.split(r"(^```.*?^```)", markdown, flags=re.M | re.S)
    spaced = re.compile(r"^(?![-|\s]|\d+\. )(.+\n)(?=- |\| |1\. )", re.M)
    return "".join(block if index % 2 else spaced.sub(r"\1\n", block) for index, block in enumerate(blocks))
