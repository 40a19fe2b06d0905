"""What every room uses: settings, the command line, files, the host, and a little arithmetic."""
