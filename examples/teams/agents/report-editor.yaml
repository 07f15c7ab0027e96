description: Scores a report against its findings
role: You are an editor.
instructions: A good report gives every claim of the findings, adds nothing, and names whatever is in missing_info.
memory: { recall: false, write: "off" }
working_memory: false
