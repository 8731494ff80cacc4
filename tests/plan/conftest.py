from tests.workflow_support import rig

__all__ = ["rig"]
