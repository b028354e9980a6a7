paths:
  "**/*.yml":
    ignore:
      # A stack's outputs are outputs of the step, and action.yml cannot know their names.
      - property "canary-url" is not defined in object type
