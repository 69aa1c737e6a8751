"""What a case is made of: its operations, their fields, and what each needs of a backend."""

from typing import Any, Literal, get_args

from msgspec import Struct

from cassette.parity.backend import Feature
from cassette.values.json import Json

SessionOperationName = Literal[
    "create_session",
    "append_event",
    "function_call",
    "function_response",
    "update_state",
    "memory_store",
    "memory_search",
    "create_summary",
    "update_summary",
    "fail_before_commit",
    "retry_event",
    "compact",
    "reload_session",
    "delete_session",
    "read_session",
    "list_sessions",
    "check_expiry",
]
GraphOperationName = Literal[
    "run_graph",
    "resume_graph",
    "fork_graph",
    "get_state",
    "get_history",
    "put_checkpoint",
    "put_writes",
    "list_checkpoints",
    "delete_thread",
    "put_item",
    "get_item",
    "delete_item",
    "search_items",
    "list_namespaces",
    "check_created_at",
    "next_second",
]
GRAPH_OPERATIONS = get_args(GraphOperationName)
OPERATIONS = (*get_args(SessionOperationName), *GRAPH_OPERATIONS)

_NEEDS: dict[str, Feature] = {
    "memory_store": "memory",
    "memory_search": "memory",
    "create_summary": "summary",
    "update_summary": "summary",
    "update_state": "state",
    "compact": "compaction",
    "reload_session": "reload",
    "delete_session": "delete",
    "list_sessions": "list",
    "check_expiry": "expiry",
}


class Operation(Struct, frozen=True, omit_defaults=True):
    """One thing that a case does. Which of the fields count depends on `op`."""

    op: SessionOperationName | GraphOperationName
    app_name: str | None = None
    user_id: str | None = None
    session_id: str | None = None
    session_ref: str | None = None
    author: str | None = None
    role: str | None = None
    text: str | None = None
    parts: list[dict[str, Any]] | None = None
    state_delta: dict[str, Any] | None = None
    function_name: str | None = None
    function_args: dict[str, Any] | None = None
    function_response: Any = None
    function_response_id: str | None = None
    event_id: str | None = None
    invocation_id: str | None = None
    timestamp: float | None = None
    memory_key: str | None = None
    memory_query: str | None = None
    summary_text: str | None = None
    second_writer: bool = False
    limit: int | None = None
    fail: bool = False
    # The rest are LangGraph's.
    thread_id: Any = "thread"
    value: Any = None
    metadata: dict[str, Any] = {}
    filter: dict[str, Any] = {}
    step: int = 0
    interrupt: bool = False
    subgraph: bool = False
    namespace: list[str] = []
    key: str = "item"
    page_size: int | None = None
    mutate: bool = False

    @property
    def is_committed(self) -> bool:
        return not self.fail and self.op != "fail_before_commit"

    @property
    def needs(self) -> set[Feature]:
        if self.op in GRAPH_OPERATIONS:
            return {"graph"}
        used: dict[Feature, bool] = {
            "state": bool(self.state_delta),
            "id": self.event_id is not None,
            "timestamp": self.timestamp is not None,
            "parts": len(self.parts or ()) > 1,
            "second_writer": self.second_writer,
            "recent": self.limit is not None,
        }
        if self.op in _NEEDS:
            used[_NEEDS[self.op]] = True
        return {feature for feature, is_used in used.items() if is_used}


class Case(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """A named list of operations, with the differences that it allows between backends."""

    case_id: str
    description: str = ""
    operations: list[Operation]
    allowed_diff: list[Json] = []
    reopen: bool = False


def built_in_case(
    start: list[Operation], case_id: str, description: str, *rest: Operation, reopen: bool = False
) -> Case:
    """A case of a suite, all of whose cases open with `start`."""
    return Case(case_id=case_id, description=description, operations=[*start, *rest], reopen=reopen)
