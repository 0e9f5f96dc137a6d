# Add to .gitlab-ci.yml. Set PROMPTDIFF_URL to promptdiff's git URL, and OPENAI_API_KEY.
# To publish receipts and comment, set PROMPTDIFF_CI_TOKEN to a project access token
# with the role Developer and the scopes api and write_repository.
.promptdiff:
  image: python:3.12
  variables:
    PROMPTDIFF_HOME: $CI_PROJECT_DIR/.promptdiff
  before_script:
    - pip install "git+$PROMPTDIFF_URL"
  artifacts:
    when: always
    paths: [promptdiff-reports/report.html]
    reports: {junit: promptdiff-reports/junit.xml}

prompts:
  extends: .promptdiff
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_PIPELINE_SOURCE == "push" && ($CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH || $CI_COMMIT_TAG)
  cache: {key: promptdiff, paths: [.promptdiff], when: always}
  script:
    - git promptdiff ci --reports promptdiff-reports

recheck prompts:
  extends: .promptdiff
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  script:
    - git promptdiff ci --mode recheck --max-total-usd 5 --reports promptdiff-reports
