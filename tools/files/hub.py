"""Finds a language model's bundle on Hugging Face, by the name of its repository."""

import re
import sys
from pathlib import Path
from typing import Any

from ...extras import import_llm_extra
from ..common import UsageError

_BUNDLES = (".litertlm", ".task")
"""The newer format comes first."""
_NAME = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:/(.+))?")
_FOR_OTHER_RUNTIMES = re.compile(
    r"(?i)(?<![a-z])(gpu|web|npu|qualcomm|mediatek|intel|tensor_g\d|(sm|mt|qcs)\d{4})(?![a-z])"
)


def local_model(name: str) -> Path:
    """A file as it is. OWNER/NAME, or OWNER/NAME/FILE, is downloaded unless it has been before."""
    path = Path(name)
    match = _NAME.fullmatch(name)
    if not match or Path(path.parts[0]).exists() or match[1].endswith((*_BUNDLES, ".tflite")):
        return path
    repository, file = match.groups()
    hub = import_llm_extra("huggingface_hub")
    try:
        return Path(
            hub.hf_hub_download(repository, file or _choose(repository, _sizes(repository)))
        )
    except hub.errors.GatedRepoError:
        raise UsageError(
            f"{repository} is gated: accept its terms on Hugging Face, and run `hf auth login`"
        ) from None
    except hub.errors.RepositoryNotFoundError:
        raise UsageError(f"{name} is neither a file nor a repository on Hugging Face") from None
    except (OSError, ValueError, hub.errors.HTTPError, hub.errors.EntryNotFoundError) as error:
        reason = str(error).partition("\n")[0]
        raise UsageError(f"can't fetch {name} from Hugging Face: {reason}") from None


def _sizes(repository: str) -> dict[str, int]:
    """Of each of its files."""
    hub = import_llm_extra("huggingface_hub")
    entries: list[Any] = []
    try:
        entries = list(hub.list_repo_tree(repository, recursive=True))
    except hub.errors.HfHubHTTPError:
        raise
    except (OSError, hub.errors.HTTPError):
        # There is no network, and an earlier download will do.
        folder = Path(hub.snapshot_download(repository, local_files_only=True))
        files = (path for path in folder.rglob("*") if path.is_file())
        return {path.relative_to(folder).as_posix(): path.stat().st_size for path in files}
    return {entry.path: entry.size for entry in entries if isinstance(entry, hub.RepoFile)}


def _choose(repository: str, sizes: dict[str, int]) -> str:
    bundles = [name for name in sizes if name.endswith(_BUNDLES)]
    usable = [name for name in bundles if not _FOR_OTHER_RUNTIMES.search(name)]
    if bundles and not usable:
        raise UsageError(
            f"{repository} holds only builds for NPUs or for Google's own GPU runtime: "
            + ", ".join(bundles)
        )
    if not usable:
        raise UsageError(
            f"{repository} holds no .litertlm or .task bundle. Look for one under "
            f'litert-community, or convert it with litert-torch: export("{repository}", "out"), '
            "as docs/language-models.md shows"
        )
    chosen, *others = sorted(usable, key=lambda n: (_BUNDLES.index(Path(n).suffix), sizes[n], n))
    if others:
        print(f"taking {chosen}; for {', '.join(others)}, name {repository}/FILE", file=sys.stderr)
    return chosen
