"""What the binaries do: the only code that knows about processes, flags, folders and pages."""
