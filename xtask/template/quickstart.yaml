# Your model first, then the fast closed forms, all from the same noise and scored against optimal.
defaults: [/quickstart.yaml]

experiment:
  name: "{{name}}"

model:
  name: "{{name}}"
  params:
    temperature: 1
