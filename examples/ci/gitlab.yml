# Add to .gitlab-ci.yml. Set PROMPTDIFF_URL to promptdiff's git URL, and OPENAI_API_KEY.
.promptdiff:
  image: python:3.12
  variables:
    GIT_DEPTH: "0"
    PROMPTDIFF_HOME: $CI_PROJECT_DIR/.promptdiff
  before_script:
    - pip install "git+$PROMPTDIFF_URL"
  artifacts:
    when: always
    reports: {junit: prompts.xml}

verify prompts:
  extends: .promptdiff
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - git promptdiff verify --base "$CI_MERGE_REQUEST_DIFF_BASE_SHA" --output prompts.xml

evaluate prompts:
  extends: .promptdiff
  rules:
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH && $CI_COMMIT_BEFORE_SHA !~ /^0+$/
  cache: {key: promptdiff, paths: [.promptdiff], when: always}
  script:
    - git promptdiff sync --fetch-only
    - git promptdiff "$CI_COMMIT_BEFORE_SHA" HEAD --no-daemon --output prompts.xml
