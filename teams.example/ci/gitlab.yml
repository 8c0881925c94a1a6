# Add to .gitlab-ci.yml. It expects pancode's source as a submodule at tools/pancode,
# pr-review.yaml in .pancode/teams/, and a masked variable named ANTHROPIC_API_KEY.
review:
  image: node:22
  timeout: 30m
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_DEPTH: "0" # the diff needs the base branch
    GIT_SUBMODULE_STRATEGY: normal
  script:
    - (cd tools/pancode && npm ci)
    - node tools/pancode/dist/cli.js run pr-review -i "base=$CI_MERGE_REQUEST_DIFF_BASE_SHA" --budget 3 --junit review.xml
  after_script:
    - node tools/pancode/dist/cli.js report last -o review.html
  artifacts:
    when: always
    paths: [review.html]
    reports:
      junit: review.xml
