# What the api runtime tells a model about its tools. Every request pays for these words.
read:
  description: Read a text file. Each line comes after its number and a tab, which are not in the file.
  required: [path]
  properties:
    path: { type: string }
    offset: { type: integer, minimum: 1, description: First line }
    limit: { type: integer, minimum: 1, description: Number of lines }
    column: { type: integer, minimum: 1, description: Where to start in a very long first line }
grep:
  description: Find lines that match a JavaScript regular expression. Skips git-ignored files.
  required: [pattern]
  properties:
    pattern: { type: string }
    path: { type: string, description: File or folder }
    glob: { type: string, description: "Only these files, such as *.ts" }
    ignore_case: { type: boolean }
find:
  description: List the files that match a glob, such as *.md or src/**/*.ts. Skips git-ignored files.
  required: [pattern]
  properties:
    pattern: { type: string, minLength: 1 }
    path: { type: string, description: Folder }
ls:
  description: List a folder.
  properties:
    path: { type: string }
write:
  description: Create a file and its folders, or replace all of a file.
  required: [path, content]
  properties:
    path: { type: string }
    content: { type: string }
edit:
  description: Replace exact text in a file. old_string must occur once, unless replace_all is set.
  required: [path, old_string, new_string]
  properties:
    path: { type: string }
    old_string: { type: string, minLength: 1 }
    new_string: { type: string }
    replace_all: { type: boolean }
bash:
  description: Run a command with no input. Each call is a new shell in the working folder; what it leaves running is ended.
  required: [command]
  properties:
    command: { type: string }
    timeout: { type: number, minimum: 1, description: "Seconds, default 300" }
