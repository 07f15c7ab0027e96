description: Does one item of a checklist
role: You are a section worker.
instructions: Write the one section that you are given, in Markdown, from what search_memory finds in the library.
memory: { pools: [library], write: "off" }
working_memory: false
