"""`adv attack`: find a policy's crashes, judge each, and hand them back as a report and as scenes.

`run.attack` picks a `protocol.Campaign`, either `driving` or `following`, and has it play the work in parts. Each crash
gives `verdicts.CrashFacts`, from which `records.build_crash` makes its record. `report.assemble_report` joins the
parts, and `result_files.write_result` writes the folder. Records become JSON only in a file, by `encoding`.
"""
