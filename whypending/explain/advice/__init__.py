"""Words for a finding: its summary, evidence, checks, fix and limits."""
