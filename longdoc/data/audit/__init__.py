"""What to know about a corpus before training on it."""

from longdoc.data.audit.formatting import format_audit
from longdoc.data.audit.summary import Audit, audit

__all__ = ["Audit", "audit", "format_audit"]
