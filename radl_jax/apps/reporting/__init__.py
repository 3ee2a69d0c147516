"""What every binary reports with: pages, tables as text, and timings."""
