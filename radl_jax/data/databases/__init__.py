"""The papers' four databases. Each module holds one's layout, reader and protocols."""
