"""Makes Python import a worktree's code where it would have imported the user's checkout.

pancode puts this folder first on PYTHONPATH. Python loads the file after the `.pth` files of whichever environment it
belongs to, so every editable install is in place by then.
"""
import os
import sys


def _run_shadowed():
    """Runs the `sitecustomize` that this one hides, if there is one."""
    from importlib.machinery import PathFinder

    folders = [os.path.abspath(folder) for folder in sys.path]
    spec = PathFinder.find_spec("sitecustomize", folders[folders.index(os.path.dirname(__file__)) + 1 :])
    if spec and spec.loader:
        from importlib.util import module_from_spec

        sys.modules["sitecustomize"] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules["sitecustomize"])


def _redirects():
    """Gives (checkout, worktree, folders that stay) for each run around this process, the outermost first."""
    # Importing `json` would slow down every start of Python.
    entries = [entry.split("\x1f") for entry in os.environ.get("PANCODE_WORKTREES", "").split("\x1e") if entry]
    return [(entry[0], entry[1], entry[2:]) for entry in entries]


_REDIRECTS = _redirects()


def _inside(folder, path):
    return (path + "/").startswith(folder + "/")


def _repoint(path):
    if not isinstance(path, str) or not os.path.isabs(path):
        return path
    for checkout, worktree, staying in _REDIRECTS:
        real = os.path.realpath(path)
        if _inside(checkout, real) and not any(_inside(folder, real) for folder in staying):
            path = worktree + real[len(checkout) :]
    return path


class _WorktreeFinder:
    """Asks the other finders, and turns what they find in the checkout into its counterpart in the worktree."""

    def find_spec(self, name, path=None, target=None):
        finders = sys.meta_path[sys.meta_path.index(self) + 1 :] if self in sys.meta_path else []
        specs = (finder.find_spec(name, path, target) for finder in finders if hasattr(finder, "find_spec"))
        spec = next(filter(None, specs), None)
        if not spec or not spec.has_location:
            return spec
        origin = _repoint(spec.origin)
        if origin == spec.origin:
            return spec
        if not os.path.exists(origin):
            raise ModuleNotFoundError("No module named %r: %s does not exist" % (name, origin), name=name)
        from importlib.util import spec_from_file_location

        return spec_from_file_location(name, origin)


def _install():
    sys.path[:] = map(_repoint, sys.path)
    # setuptools keeps the folders of an editable install in a module of its own.
    for name, module in list(sys.modules.items()):
        if name.startswith("__editable__"):
            for package, folder in getattr(module, "MAPPING", {}).items():
                module.MAPPING[package] = _repoint(folder)
            for folders in getattr(module, "NAMESPACES", {}).values():
                folders[:] = map(_repoint, folders)
    sys.meta_path.insert(0, _WorktreeFinder())


if sys.version_info >= (3, 6):
    try:
        _run_shadowed()
    finally:
        _install()
