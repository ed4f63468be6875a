"""The async client of DSec. `libdsec.sync` has the same names, blocking."""

from ._access import (
    Access,
    AuditEntry,
    Identity,
    PrincipalInfo,
    ProjectInfo,
    ProjectUsage,
    Quota,
    TokenInfo,
)
from ._args import DSecContainerRunArgs, DSecMicroVMRunArgs
from ._client import DSecClient
from ._desktop import ConsoleOutput, Screenshot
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
from ._events import Event, Events
from ._fncall import DSecFnCallArgs, FnCallResult, RunResult
from ._fullvm import DSecFullVMRunArgs
from ._gpus import Gpus
from ._grading import Change, Changes, GradeFlag, GradeResult
from ._group import Group
from ._images import Images
from ._job import Job, JobActionResult, JobInfo, RolloutResult
from ._judge import Case, CaseResult, Cases, JudgeResult
from ._leaks import Leak
from ._lease import Lease
from ._mounts import Mount
from ._network import NetworkRules, ServiceRule
from ._nodes import NodeInfo, Nodes
from ._process import Process
from ._results import (
    BuildProgress,
    CommandResult,
    FileInfo,
    GcReport,
    GroupMembership,
    ImageConfig,
    ImageInfo,
    ImportBatch,
    ImportProgress,
    ImportReport,
    LayerInfo,
    NodeStatus,
    OutputChunk,
    PauseResult,
    ProcessInfo,
    SandboxInfo,
    SandboxUsage,
)
from ._sandbox import Sandbox
from ._service import HealthCheck, Service
from ._tcp import TcpConnection
from ._trajectory import Step, Trajectory
from ._worker import Worker

__all__ = [
    "Access",
    "AuditEntry",
    "BuildProgress",
    "Case",
    "CaseResult",
    "Cases",
    "Change",
    "Changes",
    "CommandFailed",
    "CommandResult",
    "ConsoleOutput",
    "DSecClient",
    "DSecContainerRunArgs",
    "DSecError",
    "DSecFnCallArgs",
    "DSecFullVMRunArgs",
    "DSecMicroVMRunArgs",
    "DSecWarning",
    "Event",
    "Events",
    "FileInfo",
    "FnCallResult",
    "GcReport",
    "Gpus",
    "GradeFlag",
    "GradeResult",
    "Group",
    "GroupMembership",
    "HealthCheck",
    "Identity",
    "ImageConfig",
    "ImageInfo",
    "Images",
    "ImportBatch",
    "ImportProgress",
    "ImportReport",
    "InvalidRequest",
    "Job",
    "JobActionResult",
    "JobInfo",
    "JudgeResult",
    "LayerInfo",
    "Leak",
    "Lease",
    "Mount",
    "NetworkRules",
    "NodeInfo",
    "NodeStatus",
    "Nodes",
    "NotFound",
    "OutputChunk",
    "Overloaded",
    "PauseResult",
    "PermissionDenied",
    "PlatformFault",
    "PrincipalInfo",
    "Process",
    "ProcessInfo",
    "ProjectInfo",
    "ProjectUsage",
    "Quota",
    "QuotaExceeded",
    "RolloutResult",
    "RunResult",
    "Sandbox",
    "SandboxGone",
    "SandboxInfo",
    "SandboxUsage",
    "Screenshot",
    "Service",
    "ServiceRule",
    "Step",
    "TcpConnection",
    "TokenInfo",
    "Trajectory",
    "Worker",
]
