"""The async client of DSec. `libdsec.sync` has the same names, blocking."""

from ._args import DSecContainerRunArgs
from ._client import DSecClient
from ._errors import (
    CommandFailed,
    DSecError,
    DSecWarning,
    InvalidRequest,
    NotFound,
    Overloaded,
    PermissionDenied,
    PlatformFault,
    QuotaExceeded,
    SandboxGone,
)
from ._images import Images
from ._process import Process
from ._results import (
    BuildProgress,
    CommandResult,
    FileInfo,
    GcReport,
    ImageConfig,
    ImageInfo,
    ImportBatch,
    ImportProgress,
    ImportReport,
    LayerInfo,
    NodeStatus,
    OutputChunk,
    ProcessInfo,
    SandboxInfo,
)
from ._sandbox import Sandbox
from ._tcp import TcpConnection

__all__ = [
    "BuildProgress",
    "CommandFailed",
    "CommandResult",
    "DSecClient",
    "DSecContainerRunArgs",
    "DSecError",
    "DSecWarning",
    "FileInfo",
    "GcReport",
    "ImageConfig",
    "ImageInfo",
    "Images",
    "ImportBatch",
    "ImportProgress",
    "ImportReport",
    "InvalidRequest",
    "LayerInfo",
    "NodeStatus",
    "NotFound",
    "OutputChunk",
    "Overloaded",
    "PermissionDenied",
    "PlatformFault",
    "Process",
    "ProcessInfo",
    "QuotaExceeded",
    "Sandbox",
    "SandboxGone",
    "SandboxInfo",
    "TcpConnection",
]
