"""From a file to a Sheet of cells. Start at sheet.py, which calls the other modules in order."""
