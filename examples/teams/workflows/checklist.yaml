description: Plans a long job, then has a fresh worker do each item until its acceptance rules hold
steps:
  - id: plan
    agent: planner
  - id: work
    agent: section-worker
    for_each: ${steps.plan.output.items}
    concurrency: 1
    verify:
      checks:
        - rule: output.startsWith('## ' + item.heading)
          message: 'Begin with the line "## ${item.heading}".'
        - rule: size(output) <= item.max_chars
          message: Shorten it to ${item.max_chars} characters.
      max_rounds: 4
output: ${steps.work.output.join('\n\n')}
