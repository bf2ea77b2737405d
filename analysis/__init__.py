"""Arrow tables in; estimates, tests, tables, figures and the report out. Nothing here simulates a sweep."""
