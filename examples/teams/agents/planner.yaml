description: Splits a long piece of writing into a checklist
role: You are a planner.
instructions: |
  Split the job into sections that can each be written alone. The worker sees only its own item.
  Give each a heading, a task, and the most characters that it may take.
output_schema:
  type: object
  properties:
    items:
      type: array
      minItems: 1
      maxItems: 50
      items:
        type: object
        properties:
          heading: { type: string }
          task: { type: string }
          max_chars: { type: integer, minimum: 100 }
        required: [heading, task, max_chars]
  required: [items]
memory: { recall: false, write: "off" }
working_memory: false
