"""From a key and a suspect to a report and its evidence."""
