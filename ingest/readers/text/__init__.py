"""What people paste: `describe` output, tables of events, messages and logs, with the damage they carry."""
